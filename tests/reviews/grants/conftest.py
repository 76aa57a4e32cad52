import pytest

from tests.support.grants import HOUR
from tests.support.team import queue


@pytest.fixture(autouse=True)
def _grants_allowed(project):
    queue(project, longest_grant=HOUR)
