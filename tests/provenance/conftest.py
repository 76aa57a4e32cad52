import pytest
from langgraph_xai import XAIRuntime

from feedback.client import connection
from feedback.client.xai import shipping
from tests.reviews.console.visitors import Visitor
from tests.support.reviewing import RealDesk


@pytest.fixture
def runtime():
    return XAIRuntime()


@pytest.fixture
def desk(project):
    made = RealDesk(project)
    connection.stand_ins.append(made)
    yield made
    connection.stand_ins.remove(made)
    shipping.flush([made.threads])


@pytest.fixture
def kim(project):
    return Visitor(project.member("kim"))
