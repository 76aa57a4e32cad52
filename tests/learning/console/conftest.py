import pytest

from tests.support.visitors import Visitor


@pytest.fixture
def kim(project):
    return Visitor(project.member("kim"))


@pytest.fixture
def admin(project):
    return Visitor(project.member("admin", "admin"))
