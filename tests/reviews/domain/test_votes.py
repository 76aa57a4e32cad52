import pytest
from hypothesis import given
from hypothesis import strategies as st

from feedback.client.dialects import Question, detect
from feedback.client.errors import Invalid
from feedback.client.wire.requests import ActionDecision, VoteDraft
from reviews.domain import votes
from tests.support.samples import tool_calls

APPROVE, REJECT = ActionDecision(decision="approve"), ActionDecision(decision="reject")
EDIT = ActionDecision(decision="edit", value={"order": "A-1", "amount": 40})
quorums = st.integers(1, 5)
voters = st.sets(st.sampled_from("abcde"))


def count(actions, earlier, required, *, proposal=None):
    return votes.count_votes(
        actions,
        voter="a",
        proposal=proposal,
        earlier_voters=earlier,
        required=required,
    )


def read(proposal, **vote):
    dialect = detect(Question(tool_calls()))
    return dialect.read(VoteDraft.from_input({"digest": "d", **vote}), proposal)


@given(voters, quorums, st.sampled_from([None, [EDIT]]))
def test_a_request_closes_once_enough_distinct_people_agree(earlier, required, proposal):
    result = count(proposal or [APPROVE], earlier, required, proposal=proposal)
    assert result.state == ("approved" if len(earlier | {"a"}) >= required else "pending")
    assert not result.revises


@given(voters, quorums, st.sampled_from([None, [EDIT]]))
def test_one_rejection_rejects(earlier, required, proposal):
    assert count([REJECT], earlier, required, proposal=proposal).state == "rejected"


@given(voters, quorums, st.sampled_from([([EDIT], None), ([APPROVE], [EDIT])]))
def test_a_change_makes_earlier_votes_lapse(earlier, required, change):
    actions, proposal = change
    result = count(actions, earlier, required, proposal=proposal)
    assert result == votes.VoteCount(True, "approved" if required == 1 else "pending")


@pytest.mark.parametrize(
    ("actions", "verdict"),
    [
        ([APPROVE, APPROVE], "approve"),
        ([APPROVE, EDIT], "edit"),
        ([REJECT, REJECT], "reject"),
        ([APPROVE, REJECT], "respond"),
    ],
)
def test_a_vote_is_summed_up_in_one_word(actions, verdict):
    assert votes.overall_verdict(actions) == verdict


def test_approving_a_revision_is_a_vote_for_what_it_proposes():
    assert read([EDIT, REJECT], decision="approve") == [EDIT, REJECT]


def test_approving_one_call_of_a_revision_keeps_the_edit_that_was_shown():
    actions = [{"decision": "approve"}, {"decision": "reject"}]
    assert read([EDIT, APPROVE], actions=actions) == [EDIT, REJECT]


@pytest.mark.parametrize(
    "actions", [[{"decision": "approve"}], [{"decision": "approve", "value": {"amount": 1}}] * 2]
)
def test_a_vote_on_a_revision_is_checked_like_any_other(actions):
    with pytest.raises(Invalid, match="actions"):
        read([EDIT, APPROVE], actions=actions)
