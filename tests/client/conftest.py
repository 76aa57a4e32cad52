import pytest

from feedback.client import connection
from tests.support.stand_ins import OpenFakeDesk, RealDesk


@pytest.fixture
def real(project):
    desk = RealDesk(project)
    connection.fake_desks.append(desk)
    yield desk
    connection.fake_desks.remove(desk)


@pytest.fixture
def fake():
    with OpenFakeDesk() as desk:
        yield desk


@pytest.fixture(params=["real", "fake"])
def desk(request, db):
    """Whatever is tested on this is the contract that `FakeDesk` keeps."""
    return request.getfixturevalue(request.param)
