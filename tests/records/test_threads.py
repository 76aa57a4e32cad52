"""A thread's story, evidence, search and erasure take the same events."""

import json
import re
from functools import partial

from feedback.client.testing import FakeDesk
from tests.learning.samples import signal
from tests.provenance.samples import SampleRun
from tests.support.record import submit
from tests.support.samples import event
from tests.support.visitors import Visitor


def naming(run):
    return [
        {"execution_context": {"run_id": run}},
        {"provenance": {"run_id": run}},
        {"target": {"type": "run", "id": run}},
    ]


ON_IT = [
    {"execution_context": {"thread_id": "t", "run_id": "1"}, "correlation_id": "c"},
    {"execution_context": {"thread_id": "t"}, "provenance": {"run_id": "cited"}},
    {"target": {"type": "thread", "id": "t"}},
    {"correlation_id": "t"},
    {"execution_context": {"thread_id": "u", "run_id": "t"}, "correlation_id": "t"},
    *naming("1"),
    *naming("cited"),
]
NOT_ON_IT = [
    {},
    {"execution_context": {"thread_id": "u", "run_id": "1"}},
    {"execution_context": {"run_id": "1"}, "target": {"type": "thread", "id": "u"}},
    {"execution_context": {"run_id": "theirs"}},
    {"execution_context": {"checkpoint_id": "t"}},
    *naming("t"),
    {"target": {"type": "message", "id": "1"}},
]
SIGNALS = [signal(execution_context=each) for each in ({"thread_id": "t"}, {"run_id": "1"}, {})]


def test_every_reader_of_a_thread_agrees_on_what_is_on_it(project, other_project):
    recorded = SampleRun("t").store(project.agent).id
    elsewhere = SampleRun("u").store(project.agent).id
    submit(other_project, execution_context={"thread_id": "t", "run_id": "theirs"})
    say = partial(submit, project, payload={"comment": "Émile"})
    said = {say(**fields)["feedback_id"] for fields in ON_IT + naming(recorded)}
    others = {say(**fields)["feedback_id"] for fields in NOT_ON_IT + naming(elsewhere)}
    *signals, _ = (project.agent.ok("POST", "/signals", each)["feedback_id"] for each in SIGNALS)
    wanted = said | {*signals}
    admin = Visitor(project.member("ada", "admin"))

    def linked(page):
        return set(re.findall(r"/feedback/([0-9a-f-]{36})/", page.html))

    def audited(**filters):
        page = admin.open("/admin/records/event/", **filters)
        return set(re.findall(r"/records/event/([0-9a-f-]{36})/", page.html))

    def listed(path="/feedback", **filters):
        return project.agent.ok("GET", path, params=filters)["items"]

    assert linked(admin.open("/threads/t/")) == wanted
    assert linked(admin.open("/feedback/", thread_id="t")) == wanted
    assert {each["feedback_id"] for each in listed(thread_id="t")} == wanted
    assert {each["feedback_id"] for each in listed(thread_id="t", text="EMILE")} == said
    assert audited(thread_id="t") == wanted
    assert audited(thread_id="t", q="emile") == said
    assert audited(q="t") >= wanted
    assert {each["feedback_id"] for each in listed("/signals", thread_id="t")} == {*signals}
    entries = json.loads(admin.client.get("/admin/evidence/?thread=t").getvalue())["entries"]
    assert {each["about"] for each in entries if each["type"] == "feedback.received"} == wanted
    project.admin.ok("POST", "/erasures", {"thread_id": "t"})
    assert {each["feedback_id"] for each in listed() if each["erased_at"]} == wanted
    assert {each["feedback_id"] for each in listed(text="emile")} == others


def test_a_fake_desk_agrees_too():
    manager = FakeDesk().manager
    wanted = {manager.submit(**event(**fields)).feedback_id for fields in ON_IT}
    for fields in NOT_ON_IT:
        manager.submit(**event(**fields))
    *signals, _ = (manager.capture(**each).feedback_id for each in SIGNALS)
    assert {each.feedback_id for each in manager.list(thread_id="t")} == {*wanted, *signals}
    assert {each.feedback_id for each in manager.signals(thread_id="t")} == {*signals}


def test_a_thread_that_feedback_is_only_aimed_at_has_a_story(project):
    submit(project, target={"type": "thread", "id": "t"}, payload={"comment": "Went in circles"})
    assert "Went in circles" in Visitor(project.member("kim")).open("/threads/t/").text


def test_an_events_own_id_is_no_thread(project):
    feedback_id = submit(project)["feedback_id"]
    assert Visitor(project.member("kim")).open(f"/threads/{feedback_id}/").status == 404


def test_to_an_erasure_too_a_run_is_not_the_thread_that_has_its_id(project):
    anothers = submit(project, thread_id="7", target={"type": "node", "id": "n"})["feedback_id"]
    submit(project, subject_id="ann", execution_context={"run_id": "7"})
    project.admin.ok("POST", "/erasures", {"subject_id": "ann"})
    assert project.admin.ok("GET", f"/feedback/{anothers}")["erased_at"] is None

    submit(project, thread_id="8")
    project.admin.ok("POST", "/erasures", {"thread_id": "8"})
    late = partial(event, occurred_at="2020-01-01T00:00:00Z", target={"type": "node", "id": "n"})
    assert project.agent.post("/feedback", json=late(execution_context={"run_id": "8"})).is_success
    assert project.agent.post("/feedback", json=late(correlation_id="8")).is_client_error
