import pytest

from tests.release.promises import breaks
from tests.release.snapshots import CURRENT, promises_in, recorded

SURFACES = [
    pytest.param(name, marks=[pytest.mark.crewai] * (name == "crewai.txt")) for name in CURRENT
]


@pytest.mark.parametrize("name", SURFACES)
def test_a_program_written_against_the_last_release_keeps_working(name):
    released, current = recorded(name), promises_in(name, CURRENT[name]())
    assert breaks(released, current) == []
    assert current == released, "Nothing breaks, but the surface has grown: run `make snapshots`."
