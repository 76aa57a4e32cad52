"""LangSmith's and Langfuse's columns. The rows follow those tools' schemas."""

import csv
import io
import json
import uuid

import pytest
from langsmith.schemas import Feedback, ModelFeedbackSource

from tests.transfer.files import bodies, imported, json_lines, read, records


def as_csv(*rows, spell=json.dumps):
    text = io.StringIO()
    writer = csv.DictWriter(text, list({name: None for row in rows for name in row}))
    writer.writeheader()
    for row in rows:
        writer.writerow({n: spell(v) if isinstance(v, dict) else v for n, v in row.items()})
    return text.getvalue()


def as_pandas_csv(*rows):
    return as_csv(*rows, spell=repr)


def smith(**fields):
    ids = {"id": uuid.uuid4().hex, "run_id": "run", "trace_id": "trace", "session_id": "project"}
    return ids | {"key": "correct", "created_at": "2026-03-04T10:20:30.5"} | fields


def fuse(**fields):
    usual = {"id": uuid.uuid4().hex, "name": "tone", "timestamp": "2026-03-04T10:20:30.000Z"}
    return usual | fields


every_format = pytest.mark.parametrize("saved", [json_lines, as_csv, as_pandas_csv])


@every_format
def test_langsmith_scores_of_0_false_and_null_survive(project, saved):
    imported(project, saved(*(smith(score=score) for score in (0, False, None, 0.5, True))))
    scores = [event["payload"]["score"] for event in records(project)]
    assert json.dumps(scores) == "[0, false, null, 0.5, true]"


@every_format
def test_a_langsmith_session_is_no_thread_and_its_times_are_utc(project, saved):
    giver, correction = {"type": "app", "user_name": "kim"}, {"output": "Paris"}
    row = smith(score=0, value="wrong", comment="42", correction=correction, feedback_source=giver)
    imported(project, saved(row))
    (event,) = records(project)
    assert (event["source"], event["category"]) == ("human", "correction")
    assert (event["target"]["type"], event["target"]["id"]) == ("run", "run")
    assert event["execution_context"]["thread_id"] is None
    assert event["execution_context"]["application_id"] == "project"
    assert event["occurred_at"] == "2026-03-04T10:20:30.500000Z"
    assert event["payload"] == {
        "name": "correct",
        "score": 0,
        "value": "wrong",
        "comment": "42",
        "correction": correction,
    }


def test_what_langsmiths_own_sdk_dumps_is_read():
    run, at = uuid.uuid4(), "2026-03-04T10:20:30"
    feedback = Feedback(
        id=uuid.uuid4(),
        run_id=run,
        trace_id=run,
        key="correct",
        score=False,
        created_at=at,
        modified_at=at,
        feedback_source=ModelFeedbackSource(),
    )
    for file in (feedback.model_dump_json(), as_csv(dict(feedback))):
        (body,) = bodies(file)
        assert (body["source"], body["target"]["id"]) == ("evaluator", str(run))
        assert body["payload"]["score"] is False


@every_format
def test_langfuse_values_by_type(saved):
    rows = [
        fuse(traceId="t", dataType="NUMERIC", value=0, configId=None),
        fuse(traceId="t", dataType="BOOLEAN", value=0, stringValue="False"),
        fuse(traceId="t", dataType="CATEGORICAL", value=0, stringValue="5", configId=None),
        fuse(traceId="t", dataType="CATEGORICAL", value=0, stringValue="None", configId="c"),
        fuse(subject={"kind": "trace", "id": "t"}, dataType="CATEGORICAL", value="3"),
        fuse(subject={"kind": "trace", "id": "t"}, dataType="BOOLEAN", value=False),
    ]
    found = [[body["payload"]["score"], body["payload"]["value"]] for body in bodies(saved(*rows))]
    wanted = [[0, None], [False, None], [None, "5"], [0, "None"], [None, "3"], [False, None]]
    assert json.dumps(found) == json.dumps(wanted)


@every_format
def test_langfuse_ids_in_columns_or_in_a_subject(saved):
    rows = [
        fuse(value=1, traceId="t", observationId="o", sessionId="s", source="EVAL"),
        fuse(value=1, subject={"kind": "observation", "id": "o", "traceId": "t"}, source="API"),
        fuse(value=1, subject={"kind": "session", "id": "s"}, source="ANNOTATION"),
    ]
    assert [(b["source"], b["target"], b["execution_context"]) for b in bodies(saved(*rows))] == [
        ("evaluator", {"type": "observation", "id": "o"}, {"run_id": "t", "thread_id": "s"}),
        ("application", {"type": "observation", "id": "o"}, {"run_id": "t"}),
        ("human", {"type": "thread", "id": "s"}, {"thread_id": "s"}),
    ]


def test_langfuses_own_csv_has_its_times_in_quotes_and_pads_its_categories():
    usual = {"traceId": "t", "timestamp": '"2026-05-06T07:08:00.000Z"'}
    number, category = bodies(
        as_csv(
            fuse(dataType="NUMERIC", value=0.25, **usual),
            fuse(dataType="CATEGORICAL", value=0, stringValue="curt", **usual),
        )
    )
    assert number["occurred_at"] == category["occurred_at"] == "2026-05-06T07:08:00+00:00"
    assert (number["payload"]["score"], number["payload"]["value"]) == (0.25, None)
    assert (category["payload"]["score"], category["payload"]["value"]) == (None, "curt")


def test_a_langfuse_user_is_the_subject_and_can_be_erased(project):
    imported(project, json_lines(fuse(value=1, traceId="t", userId="ann", authorUserId="kim")))
    (event,) = records(project)
    assert (event["subject_id"], event["metadata"]["imported"]["authorUserId"]) == ("ann", "kim")
    assert project.admin.ok("POST", "/erasures", {"subject_id": "ann"})["events"] == 1


def test_a_row_that_lacks_a_column_is_told_which():
    nameless = {name: value for name, value in smith().items() if name != "key"}
    good, bad = read(json_lines(smith(), nameless, fuse(value=1, dataType="NUMERIC")))
    assert len(good) == 1
    assert bad == {
        "line 2": "key: is required",
        "line 3": "traceId: is required, or a sessionId or a subject",
    }
