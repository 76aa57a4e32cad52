import pytest

from tests.support.visitors import Visitor


def pytest_itemcollected(item):
    item.add_marker("storage")


@pytest.fixture
def ada(project):
    return Visitor(project.member("ada", "admin"))
