import pytest

from tests.support.databases import SUITE_URL, postgres_database


def pytest_itemcollected(item):
    item.add_marker("faults")


@pytest.fixture
def agent_database():
    """The graph's checkpointer is on PostgreSQL whenever the suite is."""
    if not SUITE_URL:
        yield ""
        return
    with postgres_database() as url:
        yield url
