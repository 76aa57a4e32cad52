from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from feedback.client.dialects import Question, detect, outcome_of, schemas
from feedback.client.documents import canonical, differences, walk
from feedback.client.errors import Invalid
from feedback.client.masks import MASK, mask_credentials, refill
from feedback.client.wire.requests import Answers, VoteDraft
from tests.support.samples import (
    ALL_VERDICTS,
    CALL_SHAPES,
    REFUND,
    approval,
    documents,
    inbox_entry,
    tool_call,
    tool_call_schema,
    tool_calls,
    tool_calls_js,
)

EDITED = {"order": "A-1", "amount": 40}
EMPTY_VALUES = [None, False, 0, "", [], {}]
each_call_shape = pytest.mark.parametrize("shape", CALL_SHAPES.values(), ids=CALL_SHAPES)


def asked(prompt, **fields):
    shown = mask_credentials(prompt)
    return detect(Question(shown, masked=list(differences(prompt, shown)), **fields))


def read(dialect, decision=None, **fields):
    verdict = {"decision": decision} if decision else {}
    return dialect.read(VoteDraft.from_input({"digest": "d", **verdict, **fields}))


def answer(dialect, decision=None, **fields):
    return dialect.answer(read(dialect, decision, **fields))


def refused_field(dialect, decision=None, **fields):
    with pytest.raises(Invalid) as refusal:
        read(dialect, decision, **fields)
    return refusal.value.errors[0]["field"]


def test_dialects_are_detected_in_order():
    rest = {"options": ["a"], "response_schema": {}}
    questions = [
        Question(approval() | inbox_entry() | tool_calls() | tool_call(), **rest),
        Question(approval() | inbox_entry() | tool_calls(), **rest),
        Question(approval() | inbox_entry(), **rest),
        Question(approval(), **rest),
        Question("Which?", **rest),
        Question("What?", response_schema={}),
        Question("Go?"),
    ]
    names = ["tool_call", "tool_calls", "agent_inbox", "approval", "choice", "form", "free"]
    assert [detect(question).name for question in questions] == names


@pytest.mark.parametrize(
    ("vote", "expected"),
    [
        ({"decision": "approve", "comment": "Fine"}, {"type": "approve"}),
        ({"decision": "reject"}, {"type": "reject"}),
        ({"decision": "reject", "comment": "No"}, {"type": "reject", "message": "No"}),
        ({"decision": "respond", "value": "Done"}, {"type": "respond", "message": "Done"}),
        (
            {"decision": "edit", "value": EDITED},
            {"type": "edit", "edited_action": {"name": "refund", "args": EDITED}},
        ),
    ],
)
def test_the_middleware_gets_its_own_decisions(vote, expected):
    one = asked(tool_call(), response_schema=tool_call_schema())
    assert answer(one, **vote).value == expected
    assert answer(asked(tool_calls(refund=REFUND)), **vote).value == {"decisions": [expected]}


def test_langchain_js_is_read_and_answered_in_camel_case():
    schema = {"properties": {"amount": {"maximum": 100}}}
    dialect = asked(tool_calls_js(allowed=["edit", "reject"], argsSchema=schema))

    assert (dialect.name, dialect.items[0].allowed) == ("tool_calls_js", ("edit", "reject"))
    assert refused_field(dialect, "edit", value=REFUND | {"amount": 101}) == "value.amount"
    assert answer(dialect, "edit", value=EDITED).value == {
        "decisions": [{"type": "edit", "editedAction": {"name": "refund", "args": EDITED}}]
    }
    assert answer(dialect, "reject").value == {"decisions": [{"type": "reject"}]}


@pytest.mark.parametrize("shape", [tool_call, tool_calls_js])
def test_a_default_description_shows_neither_the_call_again_nor_its_secret(shape):
    dialect = asked(shape({"to": "Zoë", "password": "x9z"}))

    assert dialect.items[0].description == "Tool execution requires approval"
    assert "x9z" not in canonical(dialect.question.prompt)


def test_batched_calls_are_answered_by_position():
    actions = [{"decision": "reject"}, {"decision": "approve"}]
    decided = read(asked(tool_calls()), actions=actions, comment="Too much")
    assert outcome_of(decided) == "answered"
    assert asked(tool_calls()).answer(decided).value == {
        "decisions": [{"type": "reject", "message": "Too much"}, {"type": "approve"}]
    }


@pytest.mark.parametrize(
    ("vote", "field"),
    [
        ({"actions": []}, "actions"),
        ({"actions": [{"decision": "approve"}]}, "actions"),
        ({"actions": [{"decision": "approve"}] * 3}, "actions"),
        ({"decision": "edit", "value": EDITED}, "actions"),
        ({"actions": [{"decision": "approve"}, {"decision": "edit"}]}, "actions.1.value"),
        ({"actions": [{"decision": "respond", "value": " "}] * 2}, "actions.0.value"),
        ({"decision": "approve", "value": None}, "value"),
        ({"decision": "reject", "value": False}, "value"),
    ],
)
def test_a_vote_that_would_wedge_a_batch_is_refused(vote, field):
    assert refused_field(asked(tool_calls()), **vote) == field


@pytest.mark.parametrize(
    ("vote", "expected"),
    [
        ({"decision": "approve"}, {"type": "accept", "args": {"action": "refund", "args": REFUND}}),
        ({"decision": "reject"}, {"type": "ignore", "args": None}),
        ({"decision": "respond", "value": "Why?"}, {"type": "response", "args": "Why?"}),
        (
            {"decision": "edit", "value": EDITED},
            {"type": "edit", "args": {"action": "refund", "args": EDITED}},
        ),
    ],
)
def test_the_agent_inbox_gets_a_list_whether_or_not_it_asked_with_one(vote, expected):
    assert answer(asked(inbox_entry()), **vote).value == [expected]
    assert answer(asked([inbox_entry()]), **vote).value == [expected]


def test_an_approval_echoes_its_fingerprint():
    dialect = asked(approval(), fingerprint="v1:abc", request_id="r")
    echo = {"type": "desk_answer", "version": 1, "fingerprint": "v1:abc", "request_id": "r"}
    approved = echo | {"approved": True, "comment": None}
    assert answer(dialect, "approve").value == approved
    assert answer(dialect, "edit", value=EDITED).value == approved | {"args": EDITED}
    assert answer(dialect, "reject", comment="No").value == echo | {
        "approved": False,
        "comment": "No",
    }
    assert refused_field(dialect, "respond", value="Yes") == "decision"


@pytest.mark.parametrize("amount", ["lots", "NaN", ""])
def test_an_edited_decimal_must_stay_a_decimal(amount):
    dialect = asked(approval({"amount": "80.00"}, types={"amount": "decimal"}))
    assert refused_field(dialect, "edit", value={"amount": amount}) == "value.amount"


@pytest.mark.parametrize(
    "dialect",
    [
        asked(tool_call(), response_schema=tool_call_schema(["approve"])),
        asked(tool_calls(["approve"], refund=REFUND)),
        asked(inbox_entry(allow_edit=False, allow_ignore=False)),
        asked("Which?", options=["a", "b"]),
        asked("What?", response_schema={"type": "string"}),
    ],
    ids=lambda dialect: dialect.name,
)
def test_an_agent_that_cannot_hear_no_is_sent_nothing_and_only_what_it_allows(dialect):
    assert answer(dialect, "reject") is None
    assert dialect.answer(dialect.refusal("Too late")) is None
    assert refused_field(dialect, "edit", value=EDITED) == "decision"


@each_call_shape
@pytest.mark.parametrize(
    ("value", "field"),
    [
        ({"name": "delete_all", "args": REFUND}, "value.name"),
        ({"order": "A-1"}, "value.amount"),
        ({"order": "A-1", "amount": "80"}, "value.amount"),
        ({"order": "A-1", "amount": True}, "value.amount"),
        ({"order": None, "amount": 80}, "value.order"),
        ([], "value"),
        (None, "value"),
    ],
)
def test_an_edit_keeps_the_tool_its_arguments_and_their_types(shape, value, field):
    assert refused_field(asked(shape(REFUND)), "edit", value=value) == field


def test_types_hold_inside_lists_whose_items_may_come_and_go():
    dialect = asked(approval({"lines": [{"count": 1}, {"count": 2}]}))
    assert read(dialect, "edit", value={"lines": [{"count": 2}]})[0].decision == "edit"
    wrong = {"lines": [{"count": 1}, {"count": 2}, {"count": "3"}]}
    assert refused_field(dialect, "edit", value=wrong) == "value.lines.2.count"


def test_an_edit_is_held_to_the_schema_of_the_tool():
    properties = {"order": {}, "amount": {"type": "integer", "maximum": 100}, "memo": {}}
    schema = tool_call_schema(args_schema={"properties": properties, "required": ["order"]})
    dialect = asked(tool_call(), response_schema=schema)
    assert refused_field(dialect, "edit", value=REFUND | {"amount": 101}) == "value.amount"
    assert refused_field(dialect, "edit", value={"amount": 1}) == "value"
    assert read(dialect, "edit", value=REFUND | {"memo": "x"})[0].decision == "edit"


def test_a_fault_that_the_agent_made_excuses_only_the_value_that_it_gave():
    schema = tool_call_schema(args_schema={"properties": {"amount": {"maximum": 50}}})
    dialect = asked(tool_call(), response_schema=schema)
    assert read(dialect, "edit", value=REFUND | {"order": "B"})[0].decision == "edit"
    assert refused_field(dialect, "edit", value=REFUND | {"amount": 70}) == "value.amount"


@pytest.mark.parametrize(
    ("schema", "value", "cause"),
    [
        ({"format": "date"}, "31/12/2026", "must be a date as year-month-day, such as 2026-12-31"),
        (
            {"format": "date-time"},
            "soon",
            "must be a date and a time, such as 2026-12-31T14:30:00Z",
        ),
        ({"format": "time"}, "25:00", "must be a time, such as 14:30:00"),
        ({"type": "integer"}, "x", "must be a whole number or null"),
        ({"type": "integer", "exclusiveMinimum": 0}, -1, "must be more than 0"),
        ({"required": ["a", "b"]}, {}, 'must include "a", "b"'),
    ],
)
def test_a_fault_in_an_optional_value_says_what_would_fit(schema, value, cause):
    optional = {"anyOf": [schema, {"type": "null"}]}
    assert schemas.faults_against(optional, value) == [((), cause)]


@each_call_shape
def test_an_edit_that_changes_nothing_is_an_approval(shape):
    assert read(asked(shape(REFUND)), "edit", value=REFUND)[0].decision == "approve"


@each_call_shape
@pytest.mark.parametrize(
    ("logins", "field"),
    [
        ([{"password": "another"}], "value.logins.0.password"),
        ([], "value.logins.0.password"),
        ([{"password": MASK}, {"password": MASK}], "value.logins.1.password"),
    ],
)
def test_a_mask_cannot_be_edited_removed_or_copied(shape, logins, field):
    dialect = asked(shape({"logins": [{"password": "hunter2"}]}))
    assert refused_field(dialect, "edit", value={"logins": logins}) == field


@each_call_shape
@pytest.mark.parametrize(
    "vote", [{"decision": "approve"}, {"decision": "edit", "value": {"n": 2, "token": MASK}}]
)
def test_a_tool_never_receives_a_mask(shape, vote):
    prompt = shape({"n": 1, "token": "hunter2"})
    sent = answer(asked(prompt), **vote)
    delivered = refill(sent.value, sent.refills, prompt)
    assert canonical(delivered) == canonical(sent.value).replace(MASK, "hunter2")


@pytest.mark.parametrize("value", EMPTY_VALUES, ids=repr)
def test_an_empty_value_is_an_answer_like_any_other(value):
    for dialect in (asked("?", options=EMPTY_VALUES), asked("?", response_schema={})):
        assert canonical(answer(dialect, "respond", value=value).value) == canonical(value)
        assert refused_field(dialect, "respond") == "value"


def test_a_choice_takes_only_its_options():
    dialect = asked("?", options=[1, "b"])
    for value in (True, "1", None, [1]):
        assert refused_field(dialect, "respond", value=value) == "value"
    assert refused_field(dialect, "approve") == "decision"


def test_an_option_must_also_fit_the_schema():
    dialect = asked("?", options=[1, "b"], response_schema={"type": "string"})
    assert refused_field(dialect, "respond", value=1) == "value"


def test_picking_the_value_that_means_no_is_a_rejection():
    choice = asked("?", options=["go", "stop"], answers=Answers(approve="go", reject="stop"))
    assert outcome_of(read(choice, "respond", value="stop")) == "rejected"
    boolean = asked("?", response_schema={"type": "boolean"})
    assert outcome_of(read(boolean, "respond", value=False)) == "rejected"
    assert [answer(boolean, verdict).value for verdict in ("approve", "reject")] == [True, False]


def test_a_form_names_the_place_that_does_not_fit():
    dialect = asked("?", response_schema={"properties": {"age": {"type": "integer"}}})
    assert refused_field(dialect, "respond", value={"age": "x"}) == "value.age"


def test_a_schema_that_loops_accepts_nothing():
    assert refused_field(asked("?", response_schema={"$ref": "#"}), "respond", value=1) == "value"


def test_a_pattern_is_checked_like_any_other_keyword():
    dialect = asked("?", response_schema={"items": {"pattern": "^(?!x)é"}})
    assert answer(dialect, "respond", value=["été"]).value == ["été"]
    assert refused_field(dialect, "respond", value=["été", "x"]) == "value.1"


DOUBLING = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(60)}


@pytest.mark.parametrize(
    "schema",
    [{"pattern": "^(a+)+$"}, {"$ref": "#/$defs/d0", "$defs": DOUBLING | {"d60": {}}}],
    ids=["backtracking", "doubling"],
)
def test_a_check_that_would_never_end_is_stopped(monkeypatch, schema):
    monkeypatch.setattr(schemas, "MOST_SECONDS", 0.5)
    with pytest.raises(Invalid, match="takes too long"):
        read(asked("?", response_schema=schema), "respond", value="a" * 100 + "!")


def test_an_edit_that_cannot_be_checked_is_refused():
    schema = tool_call_schema(args_schema={"type": "no such type"})
    assert (
        refused_field(asked(tool_call(), response_schema=schema), "edit", value=EDITED) == "value"
    )


def test_the_free_dialect_is_true_or_false_and_takes_no_text():
    dialect = asked({"any": "thing"})
    assert answer(dialect, "approve").value is True
    assert answer(dialect, "reject", comment="no").value is False
    assert refused_field(dialect, "respond", value="no") == "decision"
    named = asked("?", answers=Answers(approve="yes", reject=None))
    assert answer(named, "reject").value is None


@st.composite
def damaged(draw, samples):
    """A well-formed document with junk in one place."""
    root = [draw(st.sampled_from(samples).map(mask_credentials))]
    *steps, last = draw(st.sampled_from([path for path, _ in walk(root) if path]))
    parent = root
    for step in steps:
        parent = parent[step]
    parent[last] = draw(documents())
    return root[0]


@pytest.mark.lengthy
@given(
    damaged(
        [
            tool_call(),
            tool_calls(),
            tool_calls_js(),
            [inbox_entry()],
            approval(types={"amount": "decimal"}),
        ]
    ),
    damaged([{"schema": tool_call_schema(args_schema={"properties": {"amount": {}}})}]),
    st.just(EDITED) | documents(),
)
def test_a_junk_prompt_never_crashes_and_can_always_be_rejected(prompt, holder, value):
    schema = holder.get("schema") if isinstance(holder, dict) else None
    dialect = asked(prompt, response_schema=schema if isinstance(schema, dict) else None)
    for verdict in ALL_VERDICTS:
        for fields in ({}, {"value": value}):
            with suppress(Invalid):
                answer(dialect, verdict, **fields)
    assert outcome_of(read(dialect, "reject")) == "rejected"
