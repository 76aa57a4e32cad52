import pytest

from feedback.client import connection
from feedback.client.testing import FakeDesk
from tests.support.reviewing import RealDesk


@pytest.fixture
def real(project):
    desk = RealDesk(project)
    connection.stand_ins.append(desk)
    yield desk
    connection.stand_ins.remove(desk)


@pytest.fixture(params=["real", "fake"])
def desk(request, db):
    """Whatever is tested on this is the contract that `FakeDesk` keeps."""
    if request.param == "real":
        yield request.getfixturevalue("real")
    else:
        with FakeDesk() as fake:
            yield fake
