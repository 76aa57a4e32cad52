from tests.provenance.conftest import desk, kim, runtime

__all__ = ["desk", "kim", "runtime"]
