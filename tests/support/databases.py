"""Databases of their own for the desks that tests start, on the server under test."""

import os
import uuid
from contextlib import contextmanager
from urllib.parse import urlsplit

import psycopg

#: Set, the whole suite runs on PostgreSQL.
SUITE_URL = os.environ.get("TEST_DATABASE_URL", "")
#: For the tests that always need PostgreSQL.
POSTGRES_URL = SUITE_URL or os.environ.get(
    "TEST_POSTGRES_URL", "postgresql://postgres@127.0.0.1:5432/postgres"
)


@contextmanager
def postgres_database(*, like=None):
    """The URL of a new database, empty or a copy of another."""
    name = f"desk_{uuid.uuid4().hex}"
    template = f" TEMPLATE {urlsplit(like).path[1:]}" if like else ""
    _run(f"CREATE DATABASE {name}{template}")
    try:
        yield urlsplit(POSTGRES_URL)._replace(path=f"/{name}").geturl()
    finally:
        _run(f"DROP DATABASE {name} WITH (FORCE)")


def _run(statement):
    with psycopg.connect(POSTGRES_URL, autocommit=True) as connection:
        connection.execute(statement)
