import pytest
from langgraph_xai import XAIRuntime

from feedback.client import connection
from feedback.client.spool import sender
from tests.support.stand_ins import RealDesk
from tests.support.visitors import Visitor


@pytest.fixture
def runtime():
    return XAIRuntime()


@pytest.fixture
def desk(project):
    made = RealDesk(project)
    connection.fake_desks.append(made)
    yield made
    connection.fake_desks.remove(made)
    sender.flush([made.threads])


@pytest.fixture
def kim(project):
    return Visitor(project.member("kim"))
