"""`backup` and `restore`. Their rules are tried in this process, and the whole story for real."""

import shutil
import sqlite3
import stat
import threading
from contextlib import closing
from types import SimpleNamespace

import pytest
from standardwebhooks import Webhook

from feedback.client.errors import Conflict, Misconfigured
from feedback.site.storage import backups, files
from tests.agents.common import effects_in
from tests.notifications.sends import subscribe
from tests.support.desk import Desk
from tests.support.files import PNG, attached
from tests.support.operations import REFUNDS, contents_of, heads_in, output_of, paused, refusal
from tests.support.receivers import Receiver
from tests.support.samples import event


@pytest.fixture(scope="module")
def on_sqlite(template_on):
    return template_on("sqlite")


@pytest.fixture
def data(on_sqlite, tmp_path, settings, monkeypatch):
    """A data folder, which the commands take for this process's own."""
    folder = shutil.copytree(on_sqlite.folder, tmp_path / "data")
    settings.DATA_DIR, settings.SECRET_KEY = folder, (folder / "secret_key").read_text()
    database = SimpleNamespace(vendor="sqlite", settings_dict={"NAME": folder / "desk.sqlite3"})
    monkeypatch.setattr(backups, "connection", database)
    return folder


@pytest.fixture
def backup(data, tmp_path):
    backups.back_up(tmp_path / "backup")
    return tmp_path / "backup"


def run_sql(folder, statement):
    with closing(files.connect(folder / "desk.sqlite3")) as database:
        return database.execute(statement).fetchall()


def test_a_backup_is_private_and_overwrites_nothing(data, backup):
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in (backup, *backup.iterdir())}
    assert modes == {"backup": 0o700, "desk.sqlite3": 0o600, "secret_key": 0o600}
    for taken in (backup, backup / "secret_key"):
        with pytest.raises(Conflict, match="exists"):
            backups.back_up(taken)


@pytest.mark.parametrize(("content", "said"), [(b"", "no desk"), (b"junk" * 99, "not be copied")])
def test_a_backup_that_fails_leaves_nothing(data, tmp_path, content, said):
    (data / "desk.sqlite3").write_bytes(content)
    with pytest.raises(Misconfigured, match=said):
        backups.back_up(tmp_path / "backup")
    assert list(tmp_path.iterdir()) == [data]


def test_on_postgresql_each_says_what_to_use(data, tmp_path):
    backups.connection.vendor = "postgresql"
    with pytest.raises(Misconfigured, match=r"pg_dump.*FEEDBACK_SECRET_KEY"):
        backups.back_up(tmp_path / "backup")
    with pytest.raises(Misconfigured, match="pg_restore"):
        backups.restore(tmp_path, replace=True)


def test_what_a_restore_replaces_can_be_restored_in_turn(data, backup):
    first_secret = (data / "secret_key").read_text()
    run_sql(data, "UPDATE log_project SET created_at = '2030-01-01'")
    (data / "secret_key").write_text("a later secret")

    def state():
        is_later = run_sql(data, "SELECT DISTINCT created_at = '2030-01-01' FROM log_project")
        return is_later, (data / "secret_key").read_text()

    with pytest.raises(Conflict, match="--replace"):
        backups.restore(backup, replace=False)
    replaced = backups.restore(backup, replace=True).replaced
    assert state() == ([(0,)], first_secret)
    backups.restore(replaced, replace=True)
    assert state() == ([(1,)], "a later secret")


def test_a_damaged_desk_can_be_replaced(data, backup):
    (data / "desk.sqlite3").write_bytes(b"junk" * 99)
    assert "default" in backups.restore(backup, replace=True).heads[0]
    assert run_sql(data, "SELECT count(*) FROM log_project") == [(2,)]


def test_a_database_that_anything_has_open_is_not_replaced(data, backup):
    with closing(sqlite3.connect(data / "desk.sqlite3")) as idle_worker:
        idle_worker.execute("SELECT * FROM log_head").fetchall()
        with pytest.raises(Conflict, match="is using"):
            backups.restore(backup, replace=True)


def cut_short(backup):
    whole = (backup / "desk.sqlite3").read_bytes()
    (backup / "desk.sqlite3").write_bytes(whole[: len(whole) // 2])


NEWER = "INSERT INTO django_migrations (app, name, applied) VALUES ('log', '9999_x', '')"


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (cut_short, "could not be copied"),
        (lambda backup: (backup / "secret_key").unlink(), "no secret_key"),
        (lambda backup: run_sql(backup, "DROP TABLE log_head"), "not a desk's"),
        (lambda backup: run_sql(backup, NEWER), "newer"),
    ],
)
def test_a_bad_backup_replaces_nothing(data, backup, spoil, said):
    spoil(backup)
    kept = [(data / name).read_bytes() for name in ("desk.sqlite3", "secret_key")]
    with pytest.raises(Misconfigured, match=said):
        backups.restore(backup, replace=True)
    assert [(data / name).read_bytes() for name in ("desk.sqlite3", "secret_key")] == kept


@pytest.mark.faults
def test_a_request_in_a_backup_is_decided_and_resumed_after_the_disk_is_lost(
    on_sqlite, tmp_path, request
):
    receiver, backup = Receiver().start(), tmp_path / "backups/today"
    request.addfinalizer(receiver.stop)
    with Desk(on_sqlite, tmp_path, FEEDBACK_PRIVATE_HOSTS="127.0.0.1") as desk:
        secret = subscribe(desk.serve().admin, receiver, "request.decided")
        pending, with_photo = paused(desk, "a"), desk.agent.file(attachments=[attached("a.png")])
        done = threading.Event()

        def keep_writing():
            while not done.wait(0.02):
                desk.agent.ok("POST", "/feedback", event())

        (writer := threading.Thread(target=keep_writing)).start()
        heads = heads_in(output_of(desk.command("backup", backup)))
        done.set(), writer.join()
        made = contents_of(backup)
        assert "is running" in refusal(desk.command("restore", backup, "--replace"))

        desk.server.kill()
        shutil.rmtree(tmp_path / "data")
        assert heads_in(output_of(desk.command("restore", backup))) == heads
        desk.serve(REFUNDS).reviewer.decide(pending)

        assert desk.agent.delivery(pending)["result"] == "Paid 80"
        assert effects_in(tmp_path) == [{"order": "a", "paid": 80}]
        assert desk.agent.get(f"/requests/{with_photo['id']}/attachments/0").content == PNG
        (call,) = receiver.wait_for(1)
        assert Webhook(secret).verify(call.body, call.headers)["type"] == "request.decided"
        output_of(desk.command("verifylog", *(f"--head={head}" for *_, head in heads)))
        assert contents_of(backup) == made
