import pytest

from tests.reviews.console.visitors import Visitor


@pytest.fixture
def ada(project):
    return Visitor(project.member("ada", "admin"))
