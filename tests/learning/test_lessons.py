"""Examples and watched phrases."""

import pytest

from feedback.learning.projections import built_in
from tests.learning.samples import ago, edit, insights, rule, send, signal

pytestmark = pytest.mark.storage

DRAFT = {"artifact_id": "reply-1"}
TEXT = {"payload": {"text": "Your parcel ships on Monday."}}


def examples(project):
    return [(each["artifact_version"], each["text"]) for each in insights(project, "examples")]


@pytest.mark.parametrize("action", ["reject", "edit"])
def test_work_that_was_later_turned_down_is_no_example(project, action):
    rule(project, threshold=99, result_if_unmet="observe", applies_when={"action": action})
    send(project, **DRAFT, **TEXT)
    send(project, action, occurred_at=ago(60), **DRAFT)
    assert len(examples(project)) == 1
    turned_down = send(project, action, **DRAFT | {"artifact_version": "1"})
    assert examples(project) == []
    send(project, "respond", correction_of=turned_down["id"], **DRAFT)
    assert examples(project) == [(1, TEXT["payload"]["text"])]


def test_a_rejection_is_of_one_version(project):
    for version in (1, 2):
        send(project, artifact_version=version, payload={"text": f"v{version}"}, **DRAFT)
    assert examples(project) == [(2, "v2")]
    send(project, "reject", artifact_version=2, **DRAFT)
    assert examples(project) == [(1, "v1")]


def test_a_thumbs_up_keeps_the_text_and_can_bring_it_back(project):
    kept = [(1, TEXT["payload"]["text"])]
    send(project, **DRAFT, **TEXT)
    for action, expected in [("approve", kept), ("reject", []), ("approve", kept)]:
        send(project, action, **DRAFT)
        assert examples(project) == expected


def test_examples_are_made_of_what_the_reader_may_see(project):
    send(project, **DRAFT, **TEXT)
    other = project.key(name="other")
    for body in (signal(payload={"text": "Theirs"}, **DRAFT), signal("reject", **DRAFT)):
        other.ok("POST", "/signals", body)
        (own,) = project.agent.ok("GET", "/insights/examples")["items"]
        assert own["text"] == TEXT["payload"]["text"]
    assert examples(project) == []


def watch(project, *phrases):
    return project.admin.ok("PUT", "/learning-settings", {"watch_list": phrases})["watch_list"]


def watched(project):
    found = insights(project, "phrases")
    return [(each["phrase"], each["count"]) for each in found if each["is_watched"]]


def remove(project, opening="Let us circle back on this."):
    return send(project, "edit", payload=edit("It ships on Monday.", opening))


def test_a_phrase_that_is_watched_again_starts_from_nothing(project):
    watch(project, "circle back")
    old = [remove(project) for _ in range(2)]
    watch(project)
    watch(project, "circle back")
    assert watched(project) == []
    remove(project)
    send(project, correction_of=old[0]["id"])
    assert watched(project) == [("circle back", 1)]
    built_in.rebuild(project.id)
    assert watched(project) == [("circle back", 1)]


def test_a_phrases_spellings_are_one_row_with_one_count(project):
    assert watch(project, "Circle back", "circle  back!", "CIRCLE-BACK") == ["Circle back"]
    remove(project)
    watch(project, "circle back")
    remove(project)
    assert watched(project) == [("circle back", 2)]


def test_a_watched_sentence_does_not_take_its_count_from_before_it_was_added(project):
    remove(project, "Thanks for your patience.")
    watch(project, "Thanks for your patience")
    remove(project, "Thanks for your patience.")
    assert [(each["phrase"], each["count"]) for each in insights(project, "phrases")] == [
        ("Thanks for your patience", 1)
    ]
