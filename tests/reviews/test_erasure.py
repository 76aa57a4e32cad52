"""An erased approval has no answer left, so no program may take it for leave to go ahead."""

import pytest

from tests.support.samples import REFUND, approval


@pytest.mark.parametrize(
    ("vote", "was", "reads"),
    [
        ({"decision": "edit", "value": REFUND | {"amount": 1}}, "approved", "erased"),
        ({"decision": "reject"}, "rejected", "rejected"),
    ],
)
def test_it_reads_as_erased_in_a_wait_a_list_and_the_log(project, vote, was, reads):
    request = project.reviewer.decide(project.agent.file(approval()), **vote)
    project.admin.ok("POST", "/erasures", {"feedback_id": request["feedback_id"]})

    assert project.agent.fetch(request, wait=30)["state"] == reads
    assert [each["state"] for each in project.agent.requests()] == [reads]
    assert len(project.agent.requests(state=was)) == (reads == was)
    (entry,) = project.agent.ok("GET", "/log?topic=request.decided")["items"]
    assert (entry["data"]["state"], entry["data"]["closed_as"]) == (reads, was)
