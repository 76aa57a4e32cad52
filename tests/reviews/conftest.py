import pytest

from tests.support.visitors import Visitor


@pytest.fixture
def kim(project):
    return Visitor(project.member("kim"))


@pytest.fixture
def lee(project):
    return Visitor(project.member("lee"))


@pytest.fixture
def auditor(project):
    return Visitor(project.member("auditor", "auditor"))


@pytest.fixture
def admin(project):
    return Visitor(project.member("ada", "admin"))
