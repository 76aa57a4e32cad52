"""How long the console's pages take over many events, a tenth of which are decided requests.

python -m tests.benchmarks.browsing [COUNT]   # on a database that is thrown away
"""

import json
import os
import statistics
import sys
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from itertools import batched

import django

START = datetime(2025, 1, 1, tzinfo=UTC)
EVENTS_PER_THREAD = 10


def _copy(row, count, **columns):
    """Copies of a stored row, past the log: submitting a million would take many minutes."""
    from django.db import connection, transaction

    meta = row._meta
    fields = {field.attname: field for field in meta.concrete_fields}
    kept = [field.column for name, field in fields.items() if name not in columns]
    names = ", ".join(f'"{name}"' for name in (*kept, *columns))
    values = ", ".join([*(f'"{name}"' for name in kept), *["%s"] * len(columns)])
    sql = (
        f"INSERT INTO {meta.db_table} ({names}) SELECT {values} FROM {meta.db_table} WHERE id = %s"
    )
    pk, real = meta.pk.get_db_prep_value(row.pk, connection), connection.cursor().db
    for numbers in batched(range(count), 20_000):
        rows = [
            [*(fields[name].get_db_prep_value(made(n), real) for name, made in columns.items()), pk]
            for n in numbers
        ]
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.executemany(sql, rows)


def _fill(project, count):
    from feedback.db.fields import new_id
    from feedback.log.models import Entry, Head
    from feedback.records.models import Event
    from reviews.models import Request
    from tests.support.record import submit

    asked = Request.objects.get(pk=project.reviewer.decide(project.agent.file())["id"])
    event = Event.objects.get(pk=submit(project, thread_id="first")["feedback_id"])
    ids, first = [new_id() for _ in range(count)], event.position + 1
    place = {"position": lambda n: first + n, "occurred_at": lambda n: START + timedelta(seconds=n)}
    entry = Entry.objects.get(about=event.id)
    _copy(entry, count, id=ids.__getitem__, about=ids.__getitem__, **place)
    _copy(
        event,
        count,
        id=ids.__getitem__,
        created_at=place["occurred_at"],
        payload=lambda n: {"stars": n % 5, "comment": f"Answer number {n} took rather long."},
        thread_id=lambda n: f"thread-{n // EVENTS_PER_THREAD}",
        correlation_id=lambda n: f"thread-{n // EVENTS_PER_THREAD}",
        **place,
    )
    _copy(
        asked,
        count // EVENTS_PER_THREAD,
        id=lambda n: ids[n * EVENTS_PER_THREAD + 1],
        event_id=lambda n: ids[n * EVENTS_PER_THREAD + 1],
        position=lambda n: first + n * EVENTS_PER_THREAD + 1,
        closed_at=lambda n: START + timedelta(seconds=n * EVENTS_PER_THREAD),
    )
    Head.objects.filter(project=project.row).update(position=first + count - 1)


@contextmanager
def scratch_database():
    """It needs a process in which Django is not yet set up."""
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    from django.test.utils import setup_databases, setup_test_environment, teardown_databases

    setup_test_environment()
    databases = setup_databases(verbosity=0, interactive=False, serialized_aliases=())
    try:
        yield
    finally:
        teardown_databases(databases, verbosity=0)


def page_times_ms(count=1_000_000):
    """Medians, by page."""
    from tests.support.project import TestProject
    from tests.support.visitors import Visitor

    project = TestProject()
    client = Visitor(project.member("ada", "auditor")).client
    _fill(project, count)
    for number in range(120):
        request = project.agent.file(execution_context={"thread_id": f"live-{number % 12}"})
        if number % 2:
            project.reviewer.decide(request)
    pages = {
        "The inbox": "/",
        "The inbox's decided tab": "/?view=decided",
        "A thread's page": "/threads/live-7/",
        "Feedback by status": "/feedback/?status=rejected&status=handled",
        "Feedback by thread": "/feedback/?thread_id=thread-7&status=received",
        "Feedback by date": "/feedback/?created_before=2025-01-02",
        "Insights": "/insights/",
        "The audit's search": "/admin/?q=live-7",
    }
    return {
        name: statistics.median(_time(client, address) for _ in range(9))
        for name, address in pages.items()
    }


def _time(client, address):
    started = time.perf_counter()
    assert client.get(address).status_code == 200, address
    return 1000 * (time.perf_counter() - started)


if __name__ == "__main__":
    with scratch_database():
        print(json.dumps(page_times_ms(*map(int, sys.argv[1:]))))
