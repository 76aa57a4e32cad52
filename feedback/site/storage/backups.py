"""A backup is a data folder of its own: the database and the secret."""

import shutil
import sqlite3
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from django.conf import settings
from django.db import connection
from django.utils import timezone

from feedback.client.errors import Conflict, Misconfigured
from feedback.site.storage import files
from feedback.site.storage.files import DATABASE, SECRET
from feedback.site.storage.restores import UNREADABLE, run_on

_RESTORING = ".restoring-"


@dataclass(frozen=True)
class Restored:
    heads: list[str]
    #: Where the data that it replaced is kept, as a backup, so that another restore can undo this.
    replaced: Path | None = None
    #: What was applied again from that data, and what could not be read of it.
    reapplied: Sequence[str] = ()
    unread: str | None = None


def back_up(target: Path) -> list[str]:
    """Back up the desk, and return each project's head. The folder appears whole or not at all."""
    source = _own_database("Back it up with `pg_dump --format=custom`")
    if not files.has_data(source):
        raise Misconfigured(f"There is no desk in {source.parent}. Check FEEDBACK_DATA_DIR.")
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise Conflict(f"{target} exists. Name a new folder, or an empty one.")
    target.parent.mkdir(parents=True, exist_ok=True)
    with _scratch_in(target.parent) as scratch:
        (staged := scratch / "backup").mkdir(mode=0o700)
        heads = _checked_copy(source, staged / DATABASE)[0]
        files.write_secret(staged / SECRET, settings.SECRET_KEY)
        files.flush(staged)
        staged.replace(target)
    files.flush(target.parent)
    return heads


def restore(backup: Path, *, replace: bool) -> Restored:
    database = _own_database("Restore it into a new database with `pg_restore`, then run `reapply`")
    secret = _secret_in(backup)
    if (backup / DATABASE).resolve() == database.resolve():
        raise Conflict(f"{backup} is this desk's own data folder.")
    with ExitStack() as stack:
        stack.enter_context(files.no_desk_on(settings.DATA_DIR))
        if has_desk := files.has_data(database):
            _check_may_replace(database, replace)
        for abandoned in database.parent.glob(f"{_RESTORING}*"):  # It may hold erased text.
            shutil.rmtree(abandoned)
        scratch = stack.enter_context(_scratch_in(database.parent, _RESTORING))
        heads, migrations = _checked_copy(backup / DATABASE, scratch / DATABASE)
        if migrations - files.known_migrations():
            raise Misconfigured(f"{backup} was made by a newer Feedback Desk. Upgrade first.")
        files.write_secret(scratch / SECRET, secret)
        restored = _replace(database, scratch) if has_desk else Restored(heads)
        # The old database stays until the last steps, so after a crash the command can run again.
        # Its secret is replaced only after it, since that second run would need both.
        moves = [partial(_put_secret, secret), partial(_put_database, scratch, database)]
        for move in reversed(moves) if has_desk else moves:
            move()
    return restored


def _replace(database: Path, scratch: Path) -> Restored:
    """Apply the desk's revocations and erasures to the copy in `scratch`, and keep the desk."""
    (old := scratch / "replaced").mkdir(mode=0o700)
    own_secret = settings.DATA_DIR / SECRET
    secret = own_secret.read_text() if files.has_data(own_secret) else settings.SECRET_KEY
    files.write_secret(old / SECRET, secret)
    files.copy_with_journals(database, old / DATABASE)
    with _keeping_others_out(database):
        ran = run_on(scratch, "reapply", str(old))
    problem = ran.stderr.rpartition("CommandError: ")[2].strip() if ran.returncode else None
    if ran.returncode not in {0, UNREADABLE}:
        raise Conflict(
            f"Nothing was replaced, because the later changes could not be applied. {problem}\n"
            "To restore the backup as it is, set FEEDBACK_DATA_DIR to a new folder."
        )
    with closing(files.connect(scratch / DATABASE)) as staged:
        staged.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        heads = files.heads_of(staged)
    prefix = f"replaced-{timezone.now():%Y%m%d-%H%M%S}-"
    files.flush(old)
    kept = old.replace(tempfile.mkdtemp(prefix=prefix, dir=database.parent))
    files.flush(database.parent)
    return Restored(heads, kept, ran.stdout.splitlines(), problem)


def _put_secret(secret: str) -> None:
    draft = settings.DATA_DIR / f"{SECRET}.new"
    draft.unlink(missing_ok=True)
    files.write_secret(draft, secret)
    draft.replace(settings.DATA_DIR / SECRET)
    files.flush(settings.DATA_DIR)


def _put_database(scratch: Path, database: Path) -> None:
    files.flush(scratch / DATABASE)
    for journal in files.journals_of(database):
        journal.unlink(missing_ok=True)
    (scratch / DATABASE).replace(database)
    files.flush(database.parent)


def _own_database(on_postgresql: str) -> Path:
    if connection.vendor != "sqlite":
        raise Misconfigured(
            f"This desk is on PostgreSQL. {on_postgresql}, and keep FEEDBACK_SECRET_KEY with the "
            "dump: stored secrets do not open without it."
        )
    return Path(connection.settings_dict["NAME"])


def _secret_in(backup: Path) -> str:
    for name in (DATABASE, SECRET):
        if not files.has_data(backup / name):
            raise Misconfigured(f"{backup} is not a folder that `backup` made: it has no {name}.")
    return (backup / SECRET).read_text().strip()


def _checked_copy(source: Path, copy: Path) -> tuple[list[str], files.Migrations]:
    try:
        files.copy_database(source, copy)
        with closing(files.connect(copy)) as database:
            (verdict,) = database.execute("PRAGMA integrity_check(1)").fetchone()
            if verdict != "ok":
                raise sqlite3.DatabaseError(verdict)
            migrations = files.migrations_of(database, source)
            return files.heads_of(database), migrations
    except sqlite3.Error as error:
        raise Misconfigured(f"{source} could not be copied: {error}.") from None


@contextmanager
def _keeping_others_out(database: Path) -> Iterator[None]:
    with ExitStack() as stack:
        with suppress(sqlite3.DatabaseError):  # Damage is a reason to restore.
            stack.enter_context(files.alone_with(database))
        yield


def _check_may_replace(database: Path, replace: bool) -> None:
    with _keeping_others_out(database):
        pass
    if not replace:
        raise Conflict(
            f"{database.parent} holds a desk. Add --replace to set that aside, "
            "or set FEEDBACK_DATA_DIR to a new folder."
        )


@contextmanager
def _scratch_in(folder: Path, prefix: str = ".unfinished-") -> Iterator[Path]:
    """A temporary folder on the same disk, so that a rename can put the result in place."""
    with tempfile.TemporaryDirectory(prefix=prefix, dir=folder) as scratch:
        yield Path(scratch)
