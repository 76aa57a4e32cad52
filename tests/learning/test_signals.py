from uuid import uuid4

import pytest

from feedback.client.errors import Conflict, Invalid
from feedback.domain.actors import Actor
from feedback.learning.actions.capture import capture_signals
from feedback.log.publishing import topics_of
from feedback.log.replay import story
from tests.learning.samples import ago, insights, listed, rule, send, signal
from tests.support.problems import faulty_fields, log_length, problem

pytestmark = pytest.mark.storage

MEANINGS = {
    "approve": ("explicit", "positive", "whitelist"),
    "edit": ("explicit", "negative", "blacklist"),
    "reject": ("explicit", "negative", "blacklist"),
    "regenerate": ("explicit", "negative", "observe"),
    "expired": ("implicit", "negative", "observe"),
    "silent_accept": ("implicit", "positive", "observe"),
}


def test_each_action_is_classified(project):
    for action, meaning in MEANINGS.items():
        sent = send(project, action)
        assert (sent["explicitness"], sent["polarity"], sent["inference"]) == meaning


def test_a_signal_comes_back_as_sent_and_is_an_event_with_topics(project):
    body = signal(
        producer="Acme.Mail",
        artifact_version="v2",
        payload={"text": "Hi\0", "api_key": "secret-value"},
        actor="kim",
        latency_ms=0,
    )
    sent = project.agent.ok("POST", "/signals", body | {"subject_id": "customer-1"})
    assert sent == project.agent.ok("GET", f"/signals/{sent['id']}")
    assert {name: sent[name] for name in body} == body | {"payload": sent["payload"]}
    assert sent["payload"]["text"] == "Hi\0"
    assert "secret-value" not in repr(story(sent["id"]))
    assert sent["partition_key"] == body["artifact_id"]
    (event,) = listed(project, "/feedback", subject_id="customer-1")
    assert (event["feedback_id"], event["category"]) == (sent["id"], "approval")
    captured = story(sent["id"])[-1]
    assert captured.actor.startswith("key:")
    assert topics_of(captured) == [
        *("feedback.captured", "feedback.captured.explicit", "feedback.captured.explicit.positive"),
        *("feedback.inference.whitelist", "feedback.artifact.email"),
        *("feedback.producer.acme_mail", "feedback.action.approve"),
    ]


def test_bad_input_is_refused_by_name_and_stores_nothing(project):
    agent = project.agent
    length = log_length(project)
    for field, body in [
        ("action", signal("like")),
        ("producer", signal(producer=" ")),
        ("artifact_version", signal(artifact_version=True)),
        ("artifact_version", signal(artifact_version=1.5)),
        ("latency_ms", signal(latency_ms=-1)),
        ("latency_ms", signal(latency_ms=2**64)),
        ("occurred_at", signal(occurred_at=ago(-400))),
        ("occurred_at", signal(occurred_at="0001-01-01T00:00:00Z")),
        ("correction_of", signal(correction_of=str(uuid4()))),
        ("payload.corrected", signal("edit", payload={"original": "a"})),
        ("payload.original", signal("edit", payload={"original": 1, "corrected": ""})),
        ("payload.text", signal(payload={"text": 1})),
        ("polarity", signal(polarity="positive")),
    ]:
        assert faulty_fields(agent.post("/signals", json=body)) == [field]
    assert log_length(project) == length
    assert "silent_accept" in agent.post("/signals", json=signal("like")).json()["detail"]
    assert faulty_fields(agent.get("/signals?polarity=good")) == ["polarity"]
    assert send(project, occurred_at=ago(-200))


def test_the_longest_names_fit_every_index(project):
    longest = "".join(chr(0x20000 + number * 7919 % 40000) for number in range(255))
    rule(project, threshold=1, result_if_met="whitelist", scope="partition")
    names = dict.fromkeys(("artifact_type", "artifact_id", "producer"), longest)
    assert send(project, task_type=longest[::-1], **names)["rule_id"] == "r"


def test_a_repeat_returns_the_first_signal_and_counts_once(project):
    body = signal(idempotency_key="k")
    first, again = (project.agent.post("/signals", json=body) for _ in range(2))
    assert (first.status_code, again.status_code, first.json()) == (201, 200, again.json())
    for other in ({"producer": "x"}, {"artifact_version": 2}, {"action": "silent_accept"}):
        problem(project.agent.post("/signals", json=body | other), 409)
    assert insights(project, "approval-rates")[0]["total"] == 1


def test_signals_are_found_by_any_field_and_a_partition_reads_in_order(project):
    fields = {
        "artifact_type": "sms",
        "artifact_id": "a",
        "artifact_version": 7,
        "producer": "p",
        "task_type": "t",
        "actor": "kim",
        "channel": "app",
        "correlates_with": "c",
        "idempotency_key": "k",
        "subject_id": "s",
        "latency_ms": 5,
    }
    first = send(project, partition_key="chat")
    second = send(project, "edit", partition_key="chat", occurred_at=ago(900), **fields)
    derived = {
        "action": "edit",
        "polarity": "negative",
        "inference": "blacklist",
        "edit_label": "reduce_length",
        "removed_phrase": "i hope this email finds you well",
        "occurred_before": ago(600),
        "feedback_id": second["id"],
    }
    for name, value in (fields | derived).items():
        assert listed(project, "/signals", **{name: value}) == [second], name
    assert listed(project, "/signals") == [second, first]
    assert listed(project, "/signals", partition_key="chat") == [first, second]


def test_a_signal_that_is_corrected_twice_counts_once(project):
    mistake = send(project)
    correction = send(project, "reject", correction_of=mistake["id"])
    assert "feedback.correction" in topics_of(story(correction["id"])[-1])
    send(project, "reject", correction_of=mistake["id"])
    retracted = project.agent.ok("GET", f"/signals/{mistake['id']}")
    assert retracted == mistake | {"retracted_by": correction["id"]}
    (rate,) = insights(project, "approval-rates")
    assert (rate["approved"], rate["total"]) == (0, 1)
    assert insights(project, "examples") == []


def test_a_project_adds_an_action_with_a_schema(project):
    schema = {"required": ["stars"], "properties": {"stars": {"type": "integer"}}}
    action = {"polarity": "neutral", "payload_schema": schema}
    project.admin.ok("PUT", "/signal-actions/rate", action)
    assert send(project, "rate", payload={"stars": 3})["polarity"] == "neutral"
    for payload, field in [({}, "payload"), ({"stars": "3"}, "payload.stars")]:
        refused = project.agent.post("/signals", json=signal("rate", payload=payload))
        assert faulty_fields(refused) == [field]
    assert "rate" in project.agent.post("/signals", json=signal("like")).json()["known_actions"]
    assert project.admin.delete("/signal-actions/rate").status_code == 204
    assert faulty_fields(project.agent.post("/signals", json=signal("rate"))) == ["action"]


@pytest.mark.parametrize(
    ("path", "body", "field"),
    [
        ("/signal-actions/approve", {"polarity": "negative"}, "name"),
        ("/signal-actions/x", {"polarity": "negative", "inference": "whitelist"}, "inference"),
        (
            "/signal-actions/x",
            {"polarity": "neutral", "payload_schema": {"type": 1}},
            "payload_schema.type",
        ),
        ("/artifact-types/%00", {}, "name"),
        ("/learning-settings", {"phrase_lists": {"nothing": []}}, "phrase_lists"),
        ("/learning-settings", {"watch_list": ["?!"]}, "watch_list.0"),
    ],
)
def test_policy_that_cannot_work_is_refused(project, path, body, field):
    assert faulty_fields(project.admin.put(path, json=body)) == [field]


def test_unknown_artifact_types_can_be_refused(project):
    project.admin.ok("PUT", "/artifact-types/email")
    assert send(project, artifact_type="sms")
    project.admin.ok("PUT", "/learning-settings", {"refuse_unknown_artifact_types": True})
    refused = project.agent.post("/signals", json=signal(artifact_type="sms"))
    assert (faulty_fields(refused), "email" in refused.text) == (["artifact_type"], True)
    assert send(project)


def test_labels_are_fixed_at_capture_with_the_projects_own_lists(project):
    text = "The invoice for the spring order is attached below."
    payload = {"original": text, "corrected": f"{text} Moin moin."}
    before = send(project, "edit", payload=payload)
    project.admin.ok("PUT", "/learning-settings", {"phrase_lists": {"good_wishes": ["moin moin"]}})
    assert "add_warmth" in send(project, "edit", payload=payload)["edit_labels"]
    assert "add_warmth" not in project.agent.ok("GET", f"/signals/{before['id']}")["edit_labels"]
    assert (before["original_words"], before["corrected_words"]) == (9, 11)


def test_who_may_do_what(project):
    problem(project.key(["read"]).post("/signals", json=signal()), 403)
    writer, auditor = project.key(["write"]), project.person("ada", "auditor")
    names = ("approval-rates", "examples", "phrases", "patterns")
    for path in ("/signals", "/projections", *(f"/insights/{name}" for name in names)):
        problem(writer.get(path), 403)
    for path in ("/rules", "/signal-actions", "/artifact-types", "/learning-settings"):
        problem(project.agent.get(path), 403)
        auditor.ok("GET", path)
    problem(auditor.put("/artifact-types/a"), 403)
    problem(auditor.put("/learning-settings", json={}), 403)
    limited, others = project.key(graphs=["writer"]), send(project, producer="other")
    limited.ok("POST", "/signals", signal())
    problem(limited.post("/signals", json=signal(producer="other")), 403)
    problem(limited.post("/signals", json=signal(correction_of=others["id"])), 403)


def test_a_project_sees_and_counts_nothing_of_another(project, other_project):
    rule(project, threshold=2)
    rule(other_project, "theirs", threshold=2)
    ours, *_ = [send(project, action) for action in ("edit", "edit", "approve")]
    stranger = other_project.admin
    for path in (f"/signals/{ours['id']}", "/rules/r"):
        problem(stranger.get(path), 404)
    problem(stranger.delete("/rules/r"), 404)
    problem(stranger.post("/signals", json=signal(correction_of=ours["id"])), 422)
    assert listed(other_project, "/signals") == []
    for name in ("approval-rates", "examples", "phrases", "patterns"):
        assert insights(project, name) != insights(other_project, name) == []
    assert send(other_project, "regenerate")["inference"] == "observe"


def test_a_batch_gives_what_single_calls_would_and_a_bad_item_loses_no_good_one(project):
    rule(project, applies_when={"action": "regenerate"})
    keyed = signal("regenerate", idempotency_key="k")
    items = [keyed, keyed, keyed | {"producer": "x"}, {}, *(signal() for _ in range(30))]
    items += [signal("regenerate"), signal("regenerate")]
    first, again, reused, empty, *rest = capture_signals(items, actor=Actor.system(project.id))
    assert (first[1], again[1], first[0].id) == (True, False, again[0].id)
    assert (type(reused), type(empty)) == (Conflict, Invalid)
    assert [made.inference for made, _ in rest[-2:]] == ["observe", "blacklist"]
    assert insights(project, "approval-rates")[0]["approved"] == 30
