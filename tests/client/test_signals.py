"""Signals through the manager, on a real desk and on `FakeDesk`."""

from datetime import UTC, datetime

import pytest

from feedback.client import Conflict, Invalid
from feedback.client.testing import FakeDesk
from feedback.domain.signals import BUILT_IN_ACTIONS
from tests.learning.samples import signal


def test_each_action_means_the_same_on_both(real):
    fake = FakeDesk()

    def told_by(desk, sent):
        captured = desk.manager.capture(**sent)
        event = desk.manager.get(captured.feedback_id)
        meaning = {"explicitness", "polarity", "inference", "partition_key", "payload", "actor"}
        as_event = {"source", "category", "feedback_type", "target", "payload", "metadata"}
        return captured.model_dump(include=meaning), event.model_dump(include=as_event)

    for action in BUILT_IN_ACTIONS:
        sent = signal(action, actor="kim")
        assert told_by(fake, sent) == told_by(real, sent)
    assert [each.action for each in fake.signals] == list(BUILT_IN_ACTIONS)


def test_signals_are_stored_once_retracted_and_found(desk):
    manager, once = desk.manager, signal(partition_key="p", idempotency_key="k", subject_id="ann")
    first = manager.capture(**once)
    second = manager.capture(**signal("reject", partition_key="p", correction_of=first.id))

    def found(**filters):
        return [each.id for each in manager.signals(**filters)]

    assert manager.capture(**once).id == first.id
    assert [each.retracted_by for each in manager.read_stream("p")] == [second.id, None]
    assert found(artifact_version="1") == [second.id, first.id]
    assert found(is_counted=True) == found(polarity="negative") == found(limit=1) == [second.id]
    assert found(subject_id="ann") == [first.id]
    assert found(occurred_before=datetime(2020, 1, 1, tzinfo=UTC)) == []
    with pytest.raises(Conflict):
        manager.capture(**once | {"action": "reject"})


def test_of_two_corrections_the_last_counts_and_stays_open(desk):
    manager = desk.manager
    sent = [manager.capture(**signal()).id]
    sent += [manager.capture(**signal("reject", correction_of=sent[0])).id for _ in range(2)]

    assert [each.id for each in manager.signals(is_counted=True)] == sent[-1:]
    assert [manager.get(each).status for each in sent] == ["cancelled", "cancelled", "received"]


def test_what_is_no_signal_is_refused(desk):
    with pytest.raises(Invalid, match="action: must be one of approve, edit"):
        desk.manager.capture(**signal("bookmark"))
    with pytest.raises(Invalid, match=r"payload\.corrected: is required with edit"):
        desk.manager.capture(**signal("edit", payload={"original": "Hi"}))


def test_a_fake_desk_takes_a_projects_own_actions():
    manager = FakeDesk(signal_actions=["bookmark"]).manager

    assert manager.capture(**signal("bookmark")).polarity == "neutral"


def test_a_button_gets_a_token(desk):
    button = {name: value for name, value in signal().items() if name != "action"}

    assert desk.manager.button_token(**button, expires_in=60).expires_at > datetime.now(UTC)
