import pytest

from feedback.client.wire.events import ExecutionIds
from tests.support.samples import event

OWN_FIELDS = (
    "source",
    "category",
    "feedback_type",
    "idempotency_key",
    "subject_id",
    "correlation_id",
)


def submit(project, **fields):
    return project.agent.ok("POST", "/feedback", event(**fields))["feedback_id"]


def page(project, **params):
    return project.agent.ok("GET", "/feedback", params=params)


def found(project, **params):
    return [each["feedback_id"] for each in page(project, **params)["items"]]


def test_each_field_filters_by_itself(project):
    bodies = {name: {name: "x"} for name in OWN_FIELDS}
    bodies |= {
        name: {"execution_context": {name: "x"}, "correlation_id": "c"}
        for name in ExecutionIds.model_fields
    }
    bodies["target_type"] = {"target": {"type": "x", "id": "1"}}
    bodies["target_id"] = {"target": {"type": "run", "id": "x"}}
    expected = {name: [submit(project, **body)] for name, body in bodies.items()}
    expected["thread_id"] += expected["correlation_id"]
    assert {name: found(project, **{name: "x"}) for name in bodies} == expected
    assert found(project, source="x", category="x") == []


def test_several_statuses_can_be_asked_for(project):
    received, rejected, expired = (submit(project) for _ in range(3))
    project.agent.ok("POST", f"/feedback/{rejected}/reject")
    project.agent.ok("POST", f"/feedback/{expired}/expire")
    assert found(project, status=["received", "expired"]) == [expired, received]


def test_a_time_range_includes_its_start_and_not_its_end(project):
    old, new = (submit(project, occurred_at=f"{year}-01-01T00:00:00Z") for year in (2020, 2021))
    created = project.agent.ok("GET", f"/feedback/{new}")["created_at"]
    for name, edge in (("occurred", "2021-01-01T01:00:00+01:00"), ("created", created)):
        assert found(project, **{f"{name}_after": edge}) == [new]
        assert found(project, **{f"{name}_before": edge}) == [old]


def test_text_is_found_in_payloads_and_resolutions(project):
    said, resolved = submit(project, payload={"said": 'A "Wrong" größe: 5%'}), submit(project)
    project.agent.ok("POST", f"/feedback/{resolved}/reject", {"resolution": "wrong customer"})
    assert found(project, text="WRONG") == [resolved, said]
    for text in ('"wrong"', "größe", "%"):
        assert found(project, text=text) == [said]
    assert found(project, text="_") == []


def test_an_event_with_no_resolution_does_not_hold_the_word_null(project):
    submit(project)
    assert found(project, text="null") == []


@pytest.mark.parametrize("order", ["newest", "oldest"])
def test_paging_misses_and_repeats_nothing_while_events_arrive(project, order):
    made = [submit(project) for _ in range(6)]
    seen, cursor = [], {}
    while cursor is not None:
        reply = page(project, order=order, limit=2, **cursor)
        seen += [each["feedback_id"] for each in reply["items"]]
        cursor = reply["next_cursor"] and {"cursor": reply["next_cursor"]}
        if len(seen) == 2:
            late = submit(project)
    assert seen == (made[::-1] if order == "newest" else [*made, late])
