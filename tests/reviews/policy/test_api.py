import pytest

from reviews.actions import policy
from reviews.models import Queue
from tests.support.problems import faulty_fields, log_length, problem
from tests.support.samples import tool_calls
from tests.support.team import OVER_500, auto_rule, queue, queue_rule, refund, when
from tests.support.visitors import Visitor

BODIES = {
    "/queues": {"approvals_required": 2, "slack_channel": "C123"},
    "/queue-rules": {"conditions": [OVER_500], "queue": "default"},
    "/auto-rules": {"conditions": [OVER_500], "decision": "reject"},
}


@pytest.mark.parametrize("path", BODIES)
def test_admins_change_policy_auditors_read_it_and_nobody_else_sees_it(project, path):
    auditor, others = project.person("ida", "auditor"), [project.reviewer, project.agent]
    saved = project.admin.ok("PUT", f"{path}/a/b c", BODIES[path])
    length = log_length(project)
    assert saved.items() >= {"name": "a/b c", **BODIES[path]}.items()
    assert project.admin.ok("PUT", f"{path}/a/b c", BODIES[path]) == saved
    assert auditor.ok("GET", f"{path}/a/b c") == saved == auditor.ok("GET", path)["items"][0]
    for api in (auditor, *others):
        problem(api.put(f"{path}/x", json=BODIES[path]), 403)
        problem(api.delete(f"{path}/a/b c"), 403)
    assert {api.get(p).status_code for api in others for p in (path, f"{path}/a/b c")} == {403}
    assert log_length(project) == length


def test_a_removed_rule_is_gone_and_its_name_is_free(project):
    queue_rule(project, "default", OVER_500)
    project.admin.delete("/queue-rules/default")
    problem(project.admin.get("/queue-rules/default"), 404)
    problem(project.admin.delete("/queue-rules/default"), 404)
    assert queue_rule(project, "default", OVER_500)["name"] == "default"


def test_a_removed_queue_keeps_its_closed_requests_and_its_name_starts_anew(project):
    queue(project, approvals_required=2)
    queue(project, "typo")
    request = project.reviewer.decide(refund(project, 1, queue="typo"))

    assert project.admin.delete("/queues/typo").status_code == 204

    assert [each["name"] for each in project.admin.ok("GET", "/queues")["items"]] == ["default"]
    problem(project.admin.delete("/queues/typo"), 404)
    rule = {"conditions": [when("args.amount", "lt", 5)], "decision": "reject"}
    assert faulty_fields(project.admin.put("/auto-rules/x", json=rule | {"queue": "typo"}))
    assert project.admin.ok("POST", "/backtests", rule)["disagreed"] == 1
    assert project.agent.fetch(request)["queue"] == "typo"
    assert project.reviewer.decide(refund(project, 1, queue="typo"))["state"] == "pending"


def test_a_queue_stays_while_anything_needs_it(project):
    def refusal(name):
        return problem(project.admin.delete(f"/queues/{name}"), 409)["detail"]

    for name in ("first", "second"):
        queue(project, name, reviewers=[name])
        queue_rule(project, name, when("tool", "eq", name))
    request = project.agent.file(tool_calls(first={}, second={}), queue="named")
    queue(project)
    project.admin.ok("PUT", "/routes/all", {"handlers": ["review:named"]})

    assert "new queues start from" in refusal("default")
    assert "the queue rule 'first'" in refusal("first")
    assert "the route 'all'" in refusal("named")
    for path in ("/queue-rules/first", "/queue-rules/second", "/routes/all"):
        project.admin.delete(path)
    assert "still open" in refusal("first")
    assert "still open" in refusal("named")
    assert "on its way" in refusal("second")
    project.agent.ok("POST", f"/requests/{request['id']}/cancel")
    assert project.admin.delete("/queues/second").status_code == 204


def test_the_queues_page_removes_it_or_says_why_not(project):
    request, admin = refund(project, 1, queue="typo"), Visitor(project.member("admin", "admin"))
    page = f"/settings/queues/{Queue.objects.get(project=project.id).id}/"
    assert "Remove the queue" in admin.open(page).buttons
    assert "are still open" in admin.post(f"{page}remove/").text
    project.reviewer.decide(request)
    assert Visitor(project.member("ida", "auditor")).post(f"{page}remove/").status == 403
    assert "“typo” is removed" in admin.post(f"{page}remove/").text
    assert admin.open(page).status == 404


def test_a_list_comes_in_pages(project):
    for name in "abc":
        queue(project, name)
    first = project.admin.ok("GET", "/queues?limit=2")
    last = project.admin.ok("GET", f"/queues?limit=2&cursor={first['next_cursor']}")
    assert [each["name"] for each in first["items"] + last["items"]] == ["a", "b", "c"]
    assert last["next_cursor"] is None


def test_a_project_holds_only_so_many_rules(project, monkeypatch):
    monkeypatch.setattr(policy, "MOST_RULES", 1)
    auto_rule(project, "reject", OVER_500)
    problem(project.admin.put("/auto-rules/more", json=BODIES["/auto-rules"]), 409)
    assert auto_rule(project, "reject", OVER_500, shadow=True)["shadow"]


def test_policy_that_cannot_work_is_refused_by_name_and_stores_nothing(project):
    queue(project, "two", approvals_required=2)
    length = log_length(project)
    for path, change, field in (
        ("/queues", {"escalate_after": 60}, "escalate_to"),
        ("/queues", {"escalate_to": ["a@example.com"]}, "escalate_after"),
        ("/queues", {"remind_after": 60, "expires_in": 60}, "remind_after"),
        ("/queues", {"expiry_message": " "}, "expiry_message"),
        ("/queue-rules", {"queue": "misspelt"}, "queue"),
        ("/queue-rules", {"conditions": []}, "conditions"),
        ("/queue-rules", {"conditions": [when("args.a", "gt", "1")]}, "conditions.0.value"),
        ("/auto-rules", {"decision": "edit"}, "decision"),
        ("/auto-rules", {"decision": "approve", "queue": "two"}, "queue"),
        ("/auto-rules", {"sample_one_in": 1}, "sample_one_in"),
    ):
        response = project.admin.put(f"{path}/x", json=BODIES[path] | change)
        assert field in problem(response, 422)["detail"]
    for path in BODIES:
        assert faulty_fields(project.admin.put(f"{path}/%00", json=BODIES[path])) == ["name"]
    assert log_length(project) == length
