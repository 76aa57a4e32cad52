"""A thread's story, evidence, search and erasure take the same events."""

import json
import re

from tests.provenance.samples import SampleRun
from tests.reviews.console.visitors import Visitor
from tests.support.record import submit


def test_every_reader_of_a_thread_agrees_on_what_is_on_it(project, other_project):
    recorded = SampleRun("t").store(project.agent).id
    elsewhere = SampleRun("u").store(project.agent).id
    on_it = [
        {"execution_context": {"thread_id": "t", "run_id": "1"}, "correlation_id": "c"},
        {"execution_context": {"thread_id": "t"}, "provenance": {"run_id": "cited"}},
        {"target": {"type": "thread", "id": "t"}},
        {"correlation_id": "t"},
    ]
    for run in ("1", "cited", recorded):
        on_it += [
            {"execution_context": {"run_id": run}},
            {"provenance": {"run_id": run}},
            {"target": {"type": "run", "id": run}},
        ]
    not_on_it = [
        {},
        {"execution_context": {"thread_id": "u", "run_id": "1"}},
        {"execution_context": {"run_id": "1"}, "target": {"type": "thread", "id": "u"}},
        {"execution_context": {"run_id": "theirs"}},
        {"target": {"type": "run", "id": elsewhere}},
        {"target": {"type": "run", "id": "t"}},
        {"target": {"type": "message", "id": recorded}},
    ]
    submit(other_project, execution_context={"thread_id": "t", "run_id": "theirs"})
    wanted = {submit(project, **fields)["feedback_id"] for fields in on_it}
    for fields in not_on_it:
        submit(project, **fields)
    admin = Visitor(project.member("ada", "admin"))

    def linked(page):
        return set(re.findall(r"/feedback/([0-9a-f-]{36})/", page.html))

    def listed(**filters):
        return project.agent.ok("GET", "/feedback", params=filters)["items"]

    assert linked(admin.open("/threads/t/")) == wanted
    assert linked(admin.open("/feedback/", thread_id="t")) == wanted
    assert {each["feedback_id"] for each in listed(thread_id="t")} == wanted
    entries = json.loads(admin.client.get("/admin/evidence/?thread=t").getvalue())["entries"]
    assert {each["about"] for each in entries if each["type"] == "feedback.received"} == wanted
    project.admin.ok("POST", "/erasures", {"thread_id": "t"})
    assert {each["feedback_id"] for each in listed() if each["erased_at"]} == wanted


def test_a_thread_that_feedback_is_only_aimed_at_has_a_story(project):
    submit(project, target={"type": "thread", "id": "t"}, payload={"comment": "Went in circles"})
    assert "Went in circles" in Visitor(project.member("kim")).open("/threads/t/").text
