import pytest

from tests.release import changelog
from tests.release.shown import shown_imports
from tests.release.snapshots import CURRENT, HOW_TO_NAME, promises_in, recorded, unnamed_breaks

SURFACES = [
    pytest.param(name, marks=[pytest.mark.crewai] * (name == "crewai.txt")) for name in CURRENT
]


@pytest.mark.parametrize("name", SURFACES)
def test_a_program_written_against_the_last_release_keeps_working(name):
    current = promises_in(name, CURRENT[name]())
    assert unnamed_breaks(name, current) == [], HOW_TO_NAME
    assert current == recorded(name), "The surface has changed: run `make snapshots`."


def test_all_that_the_docs_import_is_promised():
    promised = {promise.subject for promise in recorded("python.txt") | recorded("crewai.txt")}
    assert shown_imports() - promised == set(), "List its module in `PUBLIC_MODULES`."


def test_every_break_in_the_changelog_has_an_upgrade_step():
    listed = changelog.listed_breaks(changelog.FILE.read_text())
    assert [item for item in listed if not changelog.UPGRADE_STEP.search(item)] == []
