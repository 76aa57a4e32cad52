import json
from functools import partial

import pytest
from django.core.management import call_command
from django.db import IntegrityError, connection

from feedback.log.actions import ensure_project
from feedback.log.chain import content_digest, entry_hash
from feedback.log.models import Content, Entry, Project
from feedback.log.writing import writing
from reviews.actions.queues import queues_named
from reviews.models import Queue
from tests.support.problems import log_length
from tests.support.races import race
from tests.support.samples import approval, event


def test_concurrent_writers_leave_no_gaps(project):
    agent, before = project.agent, log_length(project)

    def write():
        for _ in range(5):
            agent.ok("POST", "/feedback", event())

    race([write] * 12)
    entries = Entry.objects.filter(project=project.id).order_by("position")
    assert [entry.position for entry in entries] == list(range(1, before + 61))


def test_a_write_that_fails_leaves_neither_row_nor_entry(project):
    before = log_length(project)

    def fail_midway():
        with writing(project.operator) as log:
            queues_named(log, "half-made")
            raise RuntimeError

    with pytest.raises(RuntimeError):
        fail_midway()
    assert log_length(project) == before
    assert not Queue.objects.filter(project=project.id).exists()


def test_racing_to_make_a_project_makes_one(project):
    slug = f"{project.row.slug}-raced"
    made = race([partial(ensure_project, slug)] * 6)
    assert {each.id for each in made} == {Project.objects.get(slug=slug).id}


@pytest.mark.parametrize(
    "statement",
    ["UPDATE log_entry SET via = 'x'", "DELETE FROM log_entry", "UPDATE log_content SET body = ''"],
)
def test_the_database_refuses_to_change_the_log(project, statement):
    with pytest.raises(IntegrityError, match="append-only"), connection.cursor() as cursor:
        cursor.execute(statement)


def test_no_migration_is_missing(db, capsys):
    call_command("makemigrations", "--check", "--dry-run", skip_checks=True)
    assert "No changes detected" in capsys.readouterr().out


def test_the_hashes_are_a_stored_format():
    entry = Entry(
        project_id="00000000-0000-0000-0000-000000000001",
        position=2,
        type="feedback.received",
        version=1,
        occurred_at=Entry._meta.get_field("occurred_at").to_python("2026-01-02T03:04:05+01:00"),
        actor="system",
        via="api",
        about="00000000-0000-0000-0000-000000000002",
        facts='{"a":1}',
        content_digest=content_digest("salt", '{"b":"é"}'),
    )
    expected = "cae1cfd73c860008b79c57b17169d98683240d400b6e340bca02fe3cdd95a0e3"
    assert entry_hash(entry, "0" * 64) == expected


def test_the_same_content_gets_another_digest_each_time(project):
    for _ in range(2):
        feedback_id = project.agent.ok("POST", "/feedback", event())["feedback_id"]
        project.agent.ok("POST", f"/feedback/{feedback_id}/reject")
    first, second = Content.objects.filter(
        entry__project=project.id, entry__type="feedback.rejected"
    )
    assert first.body == second.body
    assert first.entry.content_digest != second.entry.content_digest


def test_the_permanent_part_holds_nothing_that_a_user_gave(project):
    mine = "zzmine"
    context = {"graph_id": mine, "thread_id": mine, "metadata": {mine: mine}}
    common = {"subject_id": mine, "execution_context": context, "metadata": {mine: mine}}
    agent, person = project.agent, project.person(mine, "admin")
    body = event(source=mine, category=mine, payload={mine: mine}, idempotency_key=mine, **common)
    feedback_id = agent.ok("POST", "/feedback", body)["feedback_id"]
    agent.ok("POST", f"/feedback/{feedback_id}/reject", {"resolution": mine, "reason": mine})
    person.ok("PUT", f"/queues/{mine}", {"reviewers": [project.email(mine)]})
    asking = partial(agent.file, title=mine, queue=mine, requested_by=mine, **common)
    person.decide(asking(approval({mine: mine})), "edit", value={mine: mine * 2}, note=mine)
    agent.ok("POST", f"/requests/{asking(mine)['id']}/cancel", {"reason": mine})
    project.key(graphs=[mine], queues=[mine])

    permanent = json.dumps(list(Entry.objects.filter(project=project.id).values()), default=str)
    assert "request.revised" in permanent
    assert mine not in permanent
    assert project.row.slug not in permanent
