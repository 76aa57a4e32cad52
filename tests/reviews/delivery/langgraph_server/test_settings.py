"""A resumed run has the settings of the run that paused, and the guard against a stale answer."""

import pytest
from langgraph_sdk.client import SyncRunsClient

from tests.reviews.delivery.langgraph_server.stored import ending
from tests.support.waits import eventually

pytestmark = pytest.mark.langgraph_server

STRICT = "__pregel_strict_resume"
VALUES = {"tenant": "acme", "dry_run": True, "__token": "a-secret"}
GIVEN = {"context": {"context": VALUES}, "configurable": {"config": {"configurable": VALUES}}}


@pytest.fixture
def runs_as_created(monkeypatch):
    """`langgraph dev` changes a stored run as it runs it. A server with a database does not."""
    created = {}
    create, get = SyncRunsClient.create, SyncRunsClient.get

    def create_and_note(*arguments, **options):
        run = create(*arguments, **options, after_seconds=1)
        created[run["run_id"]] = run["kwargs"]
        return run

    def get_as_created(*arguments):
        run = get(*arguments)
        return run | {"kwargs": created[run["run_id"]]}

    monkeypatch.setattr(SyncRunsClient, "create", create_and_note)
    monkeypatch.setattr(SyncRunsClient, "get", get_as_created)
    return created


def before_and_after(thread):
    """What the graph saw, less the names that differ for every run."""
    for seen in (effects := thread.effects):
        seen["guard"] = seen["configurable"].pop(STRICT, None)
        for name in (
            "run_id",
            "checkpoint_ns",
            "langgraph_request_id",
            "__pregel_task_id",
            "__pregel_durability",
        ):
            seen["configurable"].pop(name, None)
    return effects


@pytest.mark.parametrize("way", GIVEN)
def test_a_resume_has_the_same_settings_and_the_guard(app, server, runs_as_created, way):
    config = GIVEN[way].get("config", {}) | {"recursion_limit": 7, "tags": ["urgent"]}
    options = {"config": config, "metadata": {"ticket": 12}, "headers": {"x-region": "eu"}}
    thread = app.pause("settings", **GIVEN[way] | options)
    (stored,) = runs_as_created.values()
    assert ("__context_provided__" in stored["config"]["configurable"]) == (way == "context")

    server.answer(server.question(thread))

    before, after = before_and_after(thread)
    assert after == before | {"guard": True}
    assert (after["context"], after["limit"], after["metadata"]) == ("acme", 7, 12)
    assert after["configurable"]["x-region"] == "eu"
    assert ("dry_run" in after["configurable"]) == (way == "configurable")


def test_the_server_drops_the_guard_from_a_context(app):
    thread = app.pause("settings", context={"tenant": "acme", STRICT: True})

    assert before_and_after(thread)[0]["guard"] is None


def test_the_settings_are_not_those_of_another_clients_later_run(app, server):
    thread = app.pause("tenants", context={"tenant": "acme"})
    thread.run(context={"tenant": "other"})

    server.answer(server.question(thread))

    assert thread.effects == [{"tenant": "acme", "context": "acme"}]


def test_a_run_that_started_at_a_checkpoint_is_not_started_there_again(app, server):
    thread = app.pause("settings")
    earlier = app.sdk.threads.get_history(thread.id)[1]["checkpoint"]
    thread.run(checkpoint=earlier)

    assert ending(server.answer(server.question(thread))) == ("delivered", "finished")
    assert len(thread.effects) == 3


def test_the_webhook_hears_once_of_each_resume(app, server, canned):
    receiver = canned()
    thread = app.pause("twice", webhook=receiver.url)

    for _ in range(2):
        server.answer(server.question(thread))

    assert eventually(lambda: len(receiver.calls) >= 3)
    assert [run["kwargs"]["webhook"] for run in thread.runs].count(receiver.url) == 3


def test_an_answer_is_held_if_the_run_that_paused_is_gone(app, server):
    original = app.pause("tenants", context={"tenant": "acme"})
    thread = app.thread("tenants", app.sdk.threads.copy(original.id)["thread_id"])
    original.run(command={"resume": True})
    thread.run()
    request = server.question(thread)

    held = server.answer(request)

    assert (held["state"], held["override"], thread.effects) == ("needs_operator", "settings", [])
    assert server.deliver_anyway(request)["state"] == "delivered"
    assert thread.effects == [{"tenant": None, "context": "nobody"}]
