"""Each helper is held to what the plain ORM does, on whichever database the suite runs."""

from uuid import uuid4

import pytest
from django.db import transaction
from django.forms import model_to_dict
from django.utils import timezone
from hypothesis import HealthCheck, given, settings

from feedback.db.statements import (
    ID,
    TEXT,
    cache_related,
    insert_all,
    new_row,
    prepared,
    save_columns,
)
from feedback.records.models import Event
from reviews.models import Request
from tests.support.races import race
from tests.support.samples import documents, event


def titled(project_id, title):
    return Request.objects.filter(project=project_id, title=title).select_related("event")


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(documents())
def test_rows_are_stored_as_the_orm_would_store_them(project, document):
    model = Event.objects.get(pk=project.agent.ok("POST", "/feedback", event())["feedback_id"])
    columns = {f.attname: getattr(model, f.attname) for f in Event._meta.concrete_fields}
    ours, again, theirs = (
        Event(**columns | {"id": uuid4(), "position": -n, "payload": document}) for n in (1, 2, 3)
    )
    with transaction.atomic():
        insert_all([ours, again])
        theirs.save()
        for row in (ours, again, theirs):
            row.resolution, row.updated_at = document, model.created_at.replace(microsecond=0)
            row.erased_at = timezone.now()
        save_columns(ours, "resolution", "updated_at")
        for row in (again, theirs):
            row.save(update_fields=("resolution", "updated_at"))
        stored = Event.objects.filter(
            project=project.id, position__lt=0, updated_at=ours.updated_at
        )
        first, *others = (model_to_dict(row, exclude=("id", "position")) for row in stored)
        transaction.set_rollback(True)
    assert repr(others) == repr([first, first])
    assert first["erased_at"] is None


def test_a_cached_related_row_is_read_with_no_query():
    request, unsaved = new_row(Request), new_row(Event)
    cache_related(request, "event", unsaved)
    assert request.event is unsaved


def test_a_new_row_is_as_the_model_would_make_it():
    columns = {"id": uuid4(), "project_id": uuid4(), "source": "human"}
    ours, theirs = new_row(Event, **columns), Event(**columns)
    assert vars(ours) | {"_state": None} == vars(theirs) | {"_state": None}
    assert ours._state.adding
    assert new_row(Event).payload is not new_row(Event).payload
    assert new_row(Event).id != new_row(Event).id
    with pytest.raises(TypeError, match="no column sauce"):
        new_row(Event, sauce="human")


def test_a_prepared_query_gives_what_the_query_would(project, other_project):
    find = prepared(ID, TEXT)(titled)
    titles = ["a", "it's 100%s", "b"]
    for each in (project, other_project):
        for title in titles:
            each.agent.file(title=title)
    for arguments in [(p.id, t) for p in (project, other_project) for t in (*titles, "none")]:
        found, expected = find(*arguments), list(titled(*arguments))
        assert [model_to_dict(r) for r in found] == [model_to_dict(r) for r in expected]
        assert [model_to_dict(r.event) for r in found] == [model_to_dict(r.event) for r in expected]


def test_threads_share_a_prepared_query_and_not_its_arguments(project):
    find, titles = prepared(ID, TEXT)(titled), [*"abcdefgh"]
    for title in titles:
        project.agent.file(title=title)

    def seen(title):
        return {request.title for _ in range(20) for request in find(project.id, title)}

    assert race(lambda title=title: seen(title) for title in titles) == [{t} for t in titles]
