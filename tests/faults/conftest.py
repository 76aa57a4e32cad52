from contextlib import ExitStack
from functools import cache

import pytest

from tests.support.databases import SUITE_URL, postgres_database
from tests.support.desk import seeded_template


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


@pytest.fixture(scope="session")
def template_on(template, tmp_path_factory):
    """For tests that need one kind of database, whichever the suite is on."""
    with ExitStack() as stack:

        @cache
        def made(database):
            postgres = database == "postgresql"
            if postgres == bool(SUITE_URL):
                return template
            folder = tmp_path_factory.mktemp("template")
            return stack.enter_context(seeded_template(folder, postgres=postgres))

        yield made
