"""A backup is a data folder of its own: the database and the secret."""

import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from django.conf import settings
from django.db import connection
from django.utils import timezone

from feedback.client.errors import Conflict, Misconfigured
from feedback.site.storage import files
from feedback.site.storage.files import DATABASE, SECRET


@dataclass(frozen=True)
class Restored:
    heads: list[str]
    secret: str
    #: Where the data that it replaced is kept.
    replaced: Path | None


def back_up(target: Path) -> list[str]:
    """Returns each project's head. The folder appears whole, or not at all."""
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
    database = _own_database("Restore it with `pg_restore`")
    secret = _secret_in(backup)
    if (backup / DATABASE).resolve() == database.resolve():
        raise Conflict(f"{backup} is this desk's own data folder.")
    with ExitStack() as stack:
        stack.enter_context(files.no_desk_on(settings.DATA_DIR))
        if files.has_data(database):
            _check_may_replace(database, replace)
        scratch = stack.enter_context(_scratch_in(database.parent))
        heads, migrations = _checked_copy(backup / DATABASE, scratch / DATABASE)
        if migrations - files.known_migrations():
            raise Misconfigured(f"{backup} was made by a newer Feedback Desk. Upgrade first.")
        replaced = _set_aside(database) if files.has_data(database) else None
        # The database comes last, so that a crash never leaves it beside the wrong secret.
        for leftover in (settings.DATA_DIR / SECRET, *_journals_of(database)):
            leftover.unlink(missing_ok=True)
        files.write_secret(settings.DATA_DIR / SECRET, secret)
        (scratch / DATABASE).replace(database)
        for folder in {settings.DATA_DIR, database.parent}:
            files.flush(folder)
    return Restored(heads, secret, replaced)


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


def _check_may_replace(database: Path, replace: bool) -> None:
    try:
        with files.alone_with(database):
            pass
    except sqlite3.DatabaseError:  # Damage is a reason to restore.
        pass
    if not replace:
        raise Conflict(
            f"{database.parent} holds a desk. Add --replace to set that aside, "
            "or set FEEDBACK_DATA_DIR to a new folder."
        )


def _set_aside(database: Path) -> Path:
    """As a backup, so that a restore can be undone by another."""
    prefix = f"replaced-{timezone.now():%Y%m%d-%H%M%S}-"
    folder = Path(tempfile.mkdtemp(prefix=prefix, dir=database.parent))
    own_secret = settings.DATA_DIR / SECRET
    secret = own_secret.read_text() if files.has_data(own_secret) else settings.SECRET_KEY
    files.write_secret(folder / SECRET, secret)
    for file in (database, *_journals_of(database)):
        if file.exists():
            file.replace(folder / file.name.replace(database.name, DATABASE))
    files.flush(folder)
    return folder


def _journals_of(database: Path) -> list[Path]:
    return [database.with_name(f"{database.name}-{end}") for end in ("wal", "shm", "journal")]


@contextmanager
def _scratch_in(folder: Path) -> Iterator[Path]:
    """On the same disk, so that a rename can put the result in place."""
    with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=folder) as scratch:
        yield Path(scratch)
