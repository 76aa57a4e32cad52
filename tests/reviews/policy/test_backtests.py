"""Trying an auto rule on past requests."""

from reviews.actions.outcomes import expire_request
from reviews.models import Rule
from reviews.policy import backtests
from tests.reviews.console.scenes import PausedThread, question
from tests.support.problems import log_length
from tests.support.samples import approval, tool_calls
from tests.support.team import act, auto_rule, queue, queue_rule, refund, when
from tests.support.visitors import Visitor

UNDER_50 = [when("tool", "eq", "refund"), when("args.amount", "lt", 50)]
AS_TYPED = {"decision": "approve", "path": "args.amount", "operator": "lt", "value": "50"}


def backtest(project, *conditions, decision="approve", **fields):
    body = {"decision": decision, "conditions": conditions or UNDER_50, **fields}
    return project.admin.ok("POST", "/backtests", body)


def disagreements(result):
    return [(each["request_id"], each["verdicts"]) for each in result["disagreements"]]


def test_refund_under_50_lists_exactly_those_on_which_a_person_disagreed(project, other_project):
    decide = project.reviewer.decide
    decide(refund(project, 49.99))
    rejected = decide(refund(project, 20), "reject")
    raised = decide(refund(project, 30), "edit", value={"amount": 300})
    decide(refund(project, 300), "edit", value={"amount": 30})
    decide(refund(project, 50), "reject")
    decide(refund(project, "20"), "reject")
    decide(project.agent.file(approval({"amount": 5}, action="charge")), "reject")
    refund(project, 10)
    act(project.agent, refund(project, 11), "cancel")
    expire_request(refund(project, 12)["feedback_id"], project_id=project.id)
    erased = decide(refund(project, 13), "reject")
    project.admin.ok("POST", "/erasures", {"feedback_id": erased["feedback_id"]})
    auto_rule(project, "reject", when("args.amount", "eq", 14))
    assert refund(project, 14)["state"] == "rejected"
    project.admin.delete("/auto-rules/reject")
    other_project.reviewer.decide(refund(other_project, 15), "reject")
    length = log_length(project)

    result = backtest(project)

    assert disagreements(result) == [(raised["id"], ["edit"]), (rejected["id"], ["reject"])]
    assert {name: count for name, count in result.items() if isinstance(count, int)} == {
        "examined": 12,
        "erased": 1,
        "unreadable": 1,
        "matched": 7,
        "would_decide": 7,
        "agreed": 1,
        "disagreed": 2,
        "automatic": 1,
        "pending": 1,
        "cancelled": 1,
        "expired": 1,
    }
    assert result["next_cursor"] is None
    assert log_length(project) == length


def test_it_takes_what_the_live_rule_then_takes(project):
    queue(project, "large", approvals_required=2)
    queue_rule(project, "large", when("args.vip", "eq", True))
    auto_rule(project, "reject", when("args.country", "eq", "XX"))
    questions = [
        *({"prompt": approval({"amount": amount})} for amount in (1, 2, 3, 4, 70, "5", True)),
        {"prompt": approval({"amount": 5, "vip": True})},
        {"prompt": approval({"amount": 5, "country": 7})},
        {"prompt": approval({"amount": 5}), "queue": "large"},
        {"prompt": tool_calls(a={"amount": 5}, b={"amount": 500})},
        {"prompt": tool_calls(a={"amount": 5}, b={"amount": 6})},
        {"prompt": {"amount": 5}, "options": ["pay", "wait"]},
    ]
    small = when("args.amount", "lt", 50)
    for each in questions:
        project.agent.file(**each)
    foretold = backtest(project, small, sample_one_in=3)

    auto_rule(project, "approve", small, sample_one_in=3)
    states = [project.agent.file(**each)["state"] for each in questions]
    assert (foretold["matched"], foretold["would_decide"], states.count("approved")) == (5, 4, 4)


def test_a_rule_is_not_barred_by_the_one_that_it_replaces(project):
    refund(project, 10)
    auto_rule(project, "reject", *UNDER_50, name="small")
    assert [backtest(project, replaces=name)["matched"] for name in (None, "small")] == [0, 1]


def test_a_split_decision_disagrees_with_a_rule_that_rejects(project):
    project.reviewer.decide(refund(project, 10), "reject")
    batch = project.agent.file(tool_calls(refund={"amount": 5}, email={}))
    project.reviewer.decide(batch, actions=[{"decision": "reject"}, {"decision": "approve"}])
    result = backtest(project, decision="reject")
    assert (result["agreed"], disagreements(result)) == (1, [(batch["id"], ["reject", "approve"])])


def test_what_a_person_asked_again_is_no_match(project):
    thread = PausedThread(project.agent, question(prompt={"amount": 9}, options=["pay"]))
    act(project.agent, thread.request, "cancel")
    assert act(project.reviewer, thread.request, "ask-again").is_success
    result = backtest(project, when("args.amount", "lt", 50), decision="reject")
    assert (result["examined"], result["matched"]) == (2, 1)


def test_it_says_where_it_stopped_and_goes_on_from_there(project, monkeypatch):
    ids = [project.reviewer.decide(refund(project, 5), "reject")["id"] for _ in range(3)]
    monkeypatch.setattr(backtests, "MOST_REQUESTS", 2)
    monkeypatch.setattr(backtests, "_REQUESTS_PER_QUERY", 1)
    newer = backtest(project)
    older = backtest(project, cursor=newer["next_cursor"])
    assert [found for found, _ in disagreements(newer) + disagreements(older)] == ids[::-1]
    assert older["next_cursor"] is None
    admin = Visitor(project.member("admin", "admin"))
    page = admin.post("/settings/rules/auto/", **AS_TYPED, backtest="")
    assert "decided 2 of the newest 2 requests" in page.text
    assert f'name="backtest" value="{newer["next_cursor"]}"' in page.html
    page = admin.post("/settings/rules/auto/", **AS_TYPED, backtest=newer["next_cursor"])
    assert "decided 1 of 1 older request" in page.text


def test_the_console_tries_a_rule_without_saving_it(project):
    request = refund(project, 5, title="<script>")
    project.reviewer.decide(request, "reject", comment="<script>")
    admin = Visitor(project.member("admin", "admin"))
    page = admin.post("/settings/rules/auto/", **AS_TYPED, backtest="")
    assert (page.status, f"/requests/{request['id']}/" in page.links) == (200, True)
    assert "<script>" not in page.html
    page = admin.post("/settings/rules/auto/", **AS_TYPED | {"value": "few"}, backtest="")
    assert (page.status, "The value must be a number" in page.text) == (422, True)
    assert project.admin.ok("GET", "/auto-rules")["items"] == []

    auto_rule(project, "approve", *UNDER_50, shadow=True)
    url = f"/settings/rules/{Rule.objects.get(project=project.id).id}/"
    auditor = Visitor(project.member("auditor", "auditor"))
    (link,) = [link for link in auditor.open(url).links if "backtest" in link]
    assert "People disagreed1" in auditor.open(link).text
    assert Visitor(project.member("kim")).open(link).status == 403


def test_who_may_ask_and_what_is_refused(project):
    body = {"decision": "approve", "conditions": UNDER_50}
    askers = (project.person("auditor", "auditor"), project.reviewer, project.agent)
    assert [each.post("/backtests", json=body).status_code for each in askers] == [200, 403, 403]
    for name, value in {"queue": "nowhere", "cursor": "x", "conditions": []}.items():
        refusal = project.admin.post("/backtests", json=body | {name: value})
        assert (refusal.status_code, refusal.json()["errors"][0]["field"]) == (422, name)
