import gc
import os
from contextlib import ExitStack
from functools import cache

import pytest
from hypothesis import settings as hypothesis_settings

from feedback.client.spool import sender
from feedback.log.verify import verify
from tests.support.databases import SUITE_URL
from tests.support.desk import Desk, seeded_template
from tests.support.project import TestProject

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", "In CI, a skipped test is a failure."
    return report


def pytest_configure():
    gc.set_threshold(30_000)  # At the default of 2,000, collecting takes a tenth of the time.


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "template_on" in item.fixturenames:
            item.add_marker("processes")
        if not item.get_closest_marker("xdist_group"):
            # The tests of one file often share a process that is slow to start.
            item.add_marker(pytest.mark.xdist_group(item.nodeid.partition("::")[0]))
    yield
    # These are the shortest of the slow tier. They go last, so that all workers end together.
    items.sort(key=lambda item: item.get_closest_marker("lengthy") is not None)


def pytest_collection_finish():
    gc.freeze()  # Or each full collection would walk every module and test again.


def pytest_terminal_summary(terminalreporter):
    reports = terminalreporter.getreports("passed")
    if kills := sum(dict(report.user_properties).get("kills", 0) for report in reports):
        terminalreporter.write_line(f"The kill matrix survived {kills} kills.")


@pytest.fixture
def db(django_db_setup, django_db_blocker):
    """Real commits, and no clean-up: the log refuses deletes, and each test has its own project."""
    with django_db_blocker.unblock():
        yield


@pytest.fixture
def project(db):
    """Whatever a test does to it, its log must explain afterwards."""
    made = TestProject()
    yield made
    verify(made.row)


@pytest.fixture
def other_project(db):
    return TestProject()


@pytest.fixture(scope="session")
def template_on(tmp_path_factory):
    """Gives the seeded data on "sqlite" or "postgresql". Each is made once: migrating is slow."""
    with ExitStack() as stack:

        @cache
        def made(database):
            folder = tmp_path_factory.mktemp("template")
            return stack.enter_context(seeded_template(folder, postgres=database == "postgresql"))

        yield made


@pytest.fixture(scope="session")
def template(template_on):
    """The seeded data, on the kind of database that the suite is on."""
    return template_on("postgresql" if SUITE_URL else "sqlite")


@pytest.fixture
def new_desk(template, tmp_path_factory):
    """Makes desks that are seeded, and not yet serving."""
    with ExitStack() as desks:
        yield lambda **variables: desks.enter_context(
            Desk(template, tmp_path_factory.mktemp("desk"), **variables)
        )


@pytest.fixture(scope="session")
def served(template, tmp_path_factory):
    """One running desk with no graphs, shared by the tests that do not stop it."""
    with Desk(template, tmp_path_factory.mktemp("served")) as desk:
        yield desk.serve()


@pytest.fixture(autouse=True)
def _nothing_is_left_to_spool():
    """A sender outlives its test, and would write what it still holds into the next one's spool."""
    yield
    for each in list(sender._senders.values()):
        with each._saving:
            each._queue.clear()
            each.spool._in_memory.clear()
