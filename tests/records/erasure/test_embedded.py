"""A running desk on SQLite, whose files are searched byte by byte."""

import sqlite3
from contextlib import closing

import pytest

from tests.records.erasure.scenes import erase, new_word, wordy_event
from tests.support.desk import Desk
from tests.support.waits import eventually


@pytest.fixture(scope="module")
def desk(template_on, tmp_path_factory):
    with Desk(template_on("sqlite"), tmp_path_factory.mktemp("embedded")) as made:
        yield made.serve()


def much_rewritten(desk):
    """A word whose row has been moved about, leaving old pages behind."""
    word = new_word()
    path = f"/feedback/{wordy_event(desk, word, payload={'a': f'{word} ' * 2000})['feedback_id']}"
    for verb in ("acknowledge", "handle", "resolve"):
        desk.agent.ok("POST", f"{path}/{verb}", {"resolution": word * len(verb)})
    assert is_on_disk(desk, word)
    return word


def is_on_disk(desk, word):
    return any(word.encode() in file.read_bytes() for file in desk.folder.glob("data/desk.sql*"))


def test_no_file_keeps_the_text(desk):
    word = much_rewritten(desk)
    erase(desk, subject_id=word)
    assert not is_on_disk(desk, word)


def test_a_long_read_only_puts_that_off(desk):
    word = much_rewritten(desk)
    with closing(sqlite3.connect(desk.folder / "data/desk.sqlite3")) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM log_head").fetchall()
        erase(desk, subject_id=word)
        # Opening the file here would drop this process's locks on it.
        assert (desk.folder / "data/desk.sqlite3-wal").stat().st_size > 0
    eventually(lambda: not is_on_disk(desk, word), what="the write-ahead log to be emptied")


def test_the_worker_keeps_to_the_retention_policy(desk):
    word = new_word()
    path = f"/feedback/{wordy_event(desk, word)['feedback_id']}"
    desk.admin.ok("PUT", "/retention", {"expire_after": 0.5, "erase_after": 0.5})
    eventually(lambda: not is_on_disk(desk, word), what="the erasure")
    desk.admin.ok("PUT", "/retention", {})
    assert desk.agent.ok("GET", path)["status"] == "expired"
