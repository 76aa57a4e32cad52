import pytest

from tests.reviews.audit.scene import Scene
from tests.support.record import HOSTILE


def _shared_scene(blocker, mark):
    with blocker.unblock():
        return Scene(mark)


@pytest.fixture(scope="session")
def _ours(django_db_setup, django_db_blocker):
    return _shared_scene(django_db_blocker, HOSTILE)


@pytest.fixture(scope="session")
def _theirs(django_db_setup, django_db_blocker):
    return _shared_scene(django_db_blocker, "TheirsAlone")


@pytest.fixture
def ours(_ours, db):
    """Shared, so a test must leave it as it is. All of its text is hostile."""
    return _ours


@pytest.fixture
def theirs(_theirs, db):
    return _theirs
