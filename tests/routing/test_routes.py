"""Managing routes, and which handlers they choose."""

import json
from dataclasses import replace

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from hypothesis import given
from hypothesis import strategies as st

from feedback.domain.actors import Actor, Via
from feedback.records.actions import submit_batch
from feedback.routing import actions, sinks
from feedback.routing.router import Arrival, choose_handlers
from feedback.work.models import Job
from tests.notifications.sends import subscribe
from tests.routing.support import SECRET, handlings, route, signal, submit
from tests.support.problems import faulty_fields, log_length, problem
from tests.support.samples import event


def chosen(project, **fields):
    return set(handlings(project, submit(project, **fields)))


def test_a_route_is_added_replaced_and_removed(project):
    body = {"sources": ["tool", "tool"], "handlers": [" resolve : Known ", "resolve:Known"]}
    added = project.admin.put("/routes/tools", json=body)
    assert (added.status_code, added.json()["handlers"]) == (200, ["resolve:Known"])

    length = log_length(project)
    assert project.admin.put("/routes/tools", json=body).status_code == 200
    assert log_length(project) == length
    route(project, "review", name="tools")
    assert project.admin.ok("GET", "/routes/tools")["sources"] == []
    assert chosen(project) == {"review"}

    project.admin.ok("DELETE", "/routes/tools")
    assert (project.admin.ok("GET", "/routes")["items"], chosen(project)) == ([], set())
    assert project.admin.put("/routes/tools", json=body).status_code == 200


@pytest.mark.parametrize(
    ("condition", "matching"),
    [
        ({"sources": ["tool", "agent"]}, {"source": "agent"}),
        ({"categories": ["my own"]}, {"category": "my own"}),
        ({"categories": ["Comment"], "sources": ["HUMAN"]}, {"category": "comment"}),
        ({"categories": ["qualite"]}, {"category": "Qualité"}),
        ({"target_types": ["node"]}, {"target": {"type": "node", "id": "n"}}),
        ({"priorities": ["urgent"]}, {"metadata": {"priority": "urgent"}}),
        ({"sources": ["human"], "categories": ["comment"]}, {"category": "comment"}),
    ],
)
def test_each_condition_narrows_a_route(project, condition, matching):
    route(project, "resolve", **condition)
    assert (chosen(project, **matching), chosen(project)) == ({"resolve"}, set())


@pytest.mark.parametrize("priority", [None, "whenever", 3, ["urgent"], {}])
def test_any_other_priority_is_normal(project, priority):
    route(project, "resolve", priorities=["normal"])
    assert chosen(project, metadata={"priority": priority}) == {"resolve"}


def test_a_request_is_matched_by_its_own_priority_and_topic(project):
    route(project, "resolve", priorities=["high"], topics=["request.filed"])
    filed = [project.agent.file(priority=priority) for priority in ("high", "low")]
    assert [set(handlings(project, each["feedback_id"])) for each in filed] == [{"resolve"}, set()]
    assert chosen(project, metadata={"priority": "high"}) == set()


def test_a_signal_is_matched_by_its_topics(project):
    route(project, "resolve", topics=["feedback.action.reject", "feedback.captured.*.negative"])
    sent = [
        project.agent.ok("POST", "/signals", signal(action)) for action in ("reject", "approve")
    ]
    assert [set(handlings(project, each["feedback_id"])) for each in sent] == [{"resolve"}, set()]


def test_every_route_contributes_each_handler_once_and_defaults_fill_in(project):
    route(project, "resolve", "review", name="tools", sources=["tool"])
    route(project, "resolve", name="timeouts", categories=["timeout"])
    route(project, "resolve:Never", name="off", is_enabled=False)
    route(project, "resolve:Nobody's", name="rest", is_default=True)
    both = handlings(project, submit(project, source="tool", category="timeout"))
    routes = {name: each["routes"] for name, each in both.items()}
    assert routes == {"resolve": ["timeouts", "tools"], "review": ["tools"]}
    assert chosen(project) == {"resolve:Nobody's"}


_ROUTES = st.fixed_dictionaries(
    {
        "sources": st.lists(st.sampled_from("ab"), max_size=2),
        "handlers": st.lists(st.sampled_from("xyz"), min_size=1, unique=True),
        "is_default": st.booleans(),
        "is_enabled": st.booleans(),
        **dict.fromkeys(("categories", "target_types", "priorities", "topics"), st.just([])),
    }
)


@given(st.dictionaries(st.sampled_from("pqrs"), _ROUTES))
def test_routes_together_choose_what_each_would_alone_unless_it_is_a_default(routes):
    arrival = Arrival("a", "rating", "run", "normal", ("feedback.received",))
    alone = {name: set(choose_handlers({name: each}, arrival)) for name, each in routes.items()}
    ordinary = set().union(*(alone[name] for name in routes if not routes[name]["is_default"]))
    assert set(choose_handlers(routes, arrival)) == (ordinary or set().union(*alone.values()))


def test_a_repeated_key_is_routed_once(project):
    route(project, "resolve")
    assert submit(project, idempotency_key="k") == submit(project, idempotency_key="k")
    assert Job.objects.filter(project=project.id).count() == 1


@pytest.mark.parametrize(("handlers", "statements"), [((), 1), (("resolve",), 2)])
def test_a_batch_pays_for_routing_once_and_not_for_each_event(project, handlers, statements):
    if handlers:
        route(project, *handlers)
    with CaptureQueriesContext(connection) as queries:
        submit_batch([event()] * 50, actor=Actor.system(project.id))
    ours = [q for q in queries if "routing_route" in q["sql"] or "handler-" in q["sql"]]
    assert len(ours) == statements
    assert Job.objects.filter(project=project.id).count() == 50 * len(handlers)


def test_an_import_reaches_no_handler_channel_bus_or_sink(project, receiver, settings, path_to):
    heard = []
    settings.SINKS = [path_to(type("Sink", (), {"observe": staticmethod(heard.append)}))]
    route(project, "resolve")
    subscribe(project.admin, receiver, ">")
    settings.BUSES = {"local": "notifications.buses.local.LocalBus"}
    live = Actor.system(project.id)
    for settings.ROUTER in ("", "any.Router"):
        submit_batch([event()], actor=replace(live, via=Via.IMPORT))
    sinks.flush()
    assert (heard, Job.objects.filter(project=project.id).count()) == ([], 0)

    submit_batch([event()], actor=live)
    sinks.flush()
    assert (len(heard), Job.objects.filter(project=project.id).count()) == (1, 3)


_BAD = {
    "handlers": [
        *([], "resolve", [""], ["nope"], [1], None),
        *([f"resolve:{words}"] for words in ("\0", "x" * 300, "\ud800", SECRET)),
        *([name] for name in ("slack", "email:a@b.c", "webhook", "review:nowhere")),
    ],
    "topics": [["a..b"], ["feedback.resolved"], ["member.*"], ["Feedback"]],
    "sources": ["tool", [""], ["\0"], [str(n) for n in range(51)]],
    "priorities": [["soon"]],
    "is_default": ["yes"],
    "source": ["tool"],
}


@pytest.mark.parametrize("field", _BAD)
def test_a_bad_route_is_refused_by_field(project, field):
    admin = project.admin
    length = log_length(project)
    for value in _BAD[field]:
        body = json.dumps({"handlers": ["resolve"], field: value})
        response = admin.put("/routes/bad", content=body)
        assert [name.partition(".")[0] for name in faulty_fields(response)] == [field], body
        assert SECRET not in response.text
    assert log_length(project) == length


def test_names_and_the_number_of_routes_are_bounded(project, monkeypatch):
    body = {"handlers": ["resolve"]}
    for name in ("a b", "%00", "x" * 65):
        assert faulty_fields(project.admin.put(f"/routes/{name}", json=body)) == ["name"]
        problem(project.admin.get(f"/routes/{name}"), 404)
    monkeypatch.setattr(actions, "MOST_ROUTES", 1)
    route(project, "resolve")
    assert faulty_fields(project.admin.put("/routes/more", json=body)) == ["name"]
    assert route(project, "review")["handlers"] == ["review"]


def test_only_admins_write_and_only_auditors_read(project):
    route(project, "resolve")
    auditor, tried = project.person("auditor", "auditor"), f"/feedback/{submit(project)}/handlers"
    for caller in (project.agent, project.reviewer, auditor):
        problem(caller.put("/routes/all", json={"handlers": ["review"]}), 403)
        problem(caller.delete("/routes/all"), 403)
        statuses = {
            caller.get(p).status_code for p in ("/routes", "/routes/all", "/handlers", tried)
        }
        assert statuses == {200 if caller is auditor else 403}


def test_another_project_sees_nothing_and_is_not_routed(project, other_project):
    route(project, "resolve")
    stranger = other_project.admin
    assert stranger.ok("GET", "/routes")["items"] == []
    problem(stranger.get("/routes/all"), 404)
    problem(stranger.delete("/routes/all"), 404)
    problem(stranger.get(f"/feedback/{submit(project)}/handlers"), 404)
    assert chosen(other_project) == set()
