"""SQLite files and the secret beside them, handled without Django's own connection."""

import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from django.conf import settings
from django.db.migrations.loader import MigrationLoader
from filelock import FileLock, Timeout

from feedback.client.errors import Conflict, Misconfigured

DATABASE = "desk.sqlite3"
SECRET = "secret_key"  # noqa: S105
SERVE_LOCK = "serve.lock"

type Migrations = set[tuple[str, str]]


def has_data(file: Path) -> bool:
    """Whether a file exists and is not empty. Merely loading the settings makes an empty one."""
    return file.is_file() and file.stat().st_size > 0


def connect(file: Path, *, mode: str = "rw") -> sqlite3.Connection:
    """Open an existing database. This never creates the file."""
    address = f"{file.resolve().as_uri()}?mode={mode}"
    return sqlite3.connect(address, uri=True, isolation_level=None, timeout=0.5)


@contextmanager
def alone_with(file: Path) -> Iterator[sqlite3.Connection]:
    """A connection that keeps every other out. Refuses if anything has the database open."""
    with closing(connect(file)) as database:
        try:
            database.execute("PRAGMA locking_mode=EXCLUSIVE")
            database.execute("BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            raise Conflict(f"A desk or a command is using {file}. Stop it first.") from None
        yield database


@contextmanager
def no_desk_on(folder: Path) -> Iterator[None]:
    """Refuse if an embedded `serve` runs on the folder, and keep one from starting meanwhile."""
    try:
        lock = FileLock(folder / SERVE_LOCK).acquire(timeout=0)
    except Timeout:
        raise Conflict(f"A desk is running on {folder}. Stop it first.") from None
    with lock:
        yield


def copy_database(source: Path, copy: Path) -> None:
    """Copy a snapshot of the database, without its free pages. No writer is held up."""
    copy.touch(mode=0o600, exist_ok=False)
    with closing(connect(source, mode="ro")) as database:
        database.execute(f"PRAGMA busy_timeout={round(settings.LOCK_TIMEOUT_SECONDS * 1000)}")
        # Otherwise a page that splits keeps a copy of its rows, which no erasure would reach.
        database.execute("PRAGMA secure_delete=ON")
        database.execute("VACUUM INTO ?", [str(copy)])
    flush(copy)


def journals_of(database: Path) -> list[Path]:
    return [database.with_name(f"{database.name}-{end}") for end in ("wal", "shm", "journal")]


def copy_with_journals(source: Path, copy: Path) -> None:
    """Copy byte for byte, which works for a damaged database too. Nothing may be writing to it."""
    for file, to in zip((source, *journals_of(source)), (copy, *journals_of(copy)), strict=True):
        if file.exists():
            shutil.copy(file, to)
            flush(to)


def write_secret(file: Path, secret: str) -> None:
    file.touch(mode=0o600, exist_ok=False)
    file.write_text(secret)
    flush(file)


def flush(path: Path) -> None:
    """Write a file's content, or a folder's names, through to the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def tables_of(database: sqlite3.Connection) -> set[str]:
    rows = database.execute("SELECT name FROM sqlite_schema WHERE type = 'table'")
    return {name for (name,) in rows}


def migrations_of(database: sqlite3.Connection, file: Path) -> Migrations:
    if not {"django_migrations", "log_head"} <= tables_of(database):
        raise Misconfigured(f"{file} is not a desk's database.")
    return set(database.execute("SELECT app, name FROM django_migrations"))


def known_migrations() -> Migrations:
    return set(MigrationLoader(None).disk_migrations)


def heads_of(database: sqlite3.Connection) -> list[str]:
    """Each project's head, as `verifylog` prints it, so that the two can be compared."""
    rows = database.execute(
        "SELECT slug, position, hash FROM log_head "
        "JOIN log_project ON log_project.id = project_id ORDER BY slug"
    )
    return [f"{slug}: {position} entries, head {head}" for slug, position, head in rows]
