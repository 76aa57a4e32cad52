from datetime import UTC, datetime

import pytest

from feedback.client.errors import Invalid
from feedback.client.wire import limits
from tests.learning.samples import rule, signal
from tests.support.stand_ins import RealDesk


@pytest.fixture
def calls(project):
    return RealDesk(project).manager


def test_what_is_captured_comes_back_for_a_prompt(project, calls, monkeypatch):
    monkeypatch.setattr(limits, "MAX_PAGE_SIZE", 2)
    rule(project, threshold=2, applies_when={"action": "edit"})
    long_ago = datetime(2026, 1, 1, tzinfo=UTC)
    sent = [
        calls.capture(**signal(partition_key="p", payload={"text": "Hi"}, occurred_at=long_ago)),
        *(calls.capture(**signal("edit", partition_key="p")) for _ in range(3)),
    ]
    assert calls.read_stream("p") == sent
    assert calls.signals(limit=3) == sent[:0:-1]
    assert calls.signals(occurred_before=datetime(2026, 1, 2, tzinfo=UTC)) == sent[:1]
    assert [example.text for example in calls.examples("writer", "follow-up")] == ["Hi"]
    assert [phrase.count for phrase in calls.phrases("writer")] == [3]
    assert [rate.rate for rate in calls.approval_rates()] == [0.25]
    assert calls.patterns(state="active")[0].evidence == [sent[1].id, sent[2].id]
    with pytest.raises(Invalid, match="produser"):
        calls.signals(produser="writer")
