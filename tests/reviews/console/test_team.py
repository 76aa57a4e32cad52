import re

from tests.support.samples import approval
from tests.support.team import OVER_500, UP_TO_50, act, auto_rule, fire, queue, queue_rule, refund


def press(visitor, request, verb, **fields):
    return visitor.post(f"/requests/{request['id']}/{verb}/", **fields)


def mine(visitor):
    return re.findall(r"Case (\w+)", visitor.open("/", view="mine").text)


def together(visitor, *requests):
    page = visitor.open("/bulk/", id=[request["id"] for request in requests])
    return page, re.findall(r'name="item" value="(.*?)"', page.html)


def test_a_request_is_claimed_assigned_and_discussed_on_its_page(project, kim, lee, auditor):
    request = project.agent.file()
    assert "Release" in press(kim, request, "claim").buttons
    assert f"{kim.member.email} has claimed this request" in press(lee, request, "claim").text
    press(kim, request, "release")
    press(kim, request, "assign", email=lee.member.email)
    press(kim, request, "prioritize", priority="urgent")
    page = press(kim, request, "comment", text="<b>Ask</b> finance")
    for step in ("claimed it", "released the claim", "priority to urgent", "<b>Ask</b> finance"):
        assert step in page.text
    assert f"assigned it to {lee.member.email}" in page.text
    assert "For you" in lee.open("/").text
    assert "priority: must be one of" in press(kim, request, "prioritize", priority="x").text
    assert not {"Claim", "Assign", "Comment"} & set(auditor.open(request).buttons)
    assert press(auditor, request, "comment", text="Hello").status == 403


def test_mine_leaves_out_what_another_has_until_it_escalates(project, kim, lee):
    queue(project, escalate_after=60, escalate_to=["kim"])
    queue(project, "lees", reviewers=["lee"], escalate_after=60, escalate_to=["kim"])
    queue(project, "brief", claim_lapses_after=1e-6)
    queues = {"free": "default", "claimed": "default", "given": "default", "lapsed": "brief"}
    filed = {n: project.agent.file(title=f"Case {n}", queue=q) for n, q in queues.items()}
    filed["lees"] = project.agent.file(title="Case lees", queue="lees")
    press(lee, filed["claimed"], "claim")
    press(lee, filed["lapsed"], "claim")
    act(project.admin, filed["given"], "assign", email=lee.member.email)
    assert set(mine(kim)) == {"free", "lapsed"}
    assert set(mine(lee)) == set(filed)
    for name in ("claimed", "given", "lees"):
        fire(filed[name], "request.escalation")
    assert set(mine(kim)) == set(filed)


def test_an_editor_is_told_that_their_edit_went_to_another_queue(project, kim, lee):
    queue(project, "large", reviewers=["lee"])
    queue_rule(project, "large", OVER_500)
    request = refund(project, 80)
    page = kim.press(kim.open(request), mode="edit", fill={"amount": "8000"})
    assert "Another queue's reviewers have it now" in page.text
    assert "passed it on to the queue large" in lee.press(lee.open(request)).text
    assert project.agent.fetch(request)["answer"]["args"] == {"amount": 8000}


def test_a_shadow_rules_verdict_shows_only_after_people_have_decided(project, kim):
    auto_rule(project, "approve", UP_TO_50, name="Small", shadow=True)
    auto_rule(project, "reject", OVER_500, name="Ceiling")
    page = kim.open(refund(project, 5))
    assert "Small" not in page.text
    assert "Small (rule) would have approved, but runs in shadow" in kim.press(page, "reject").text
    assert "Rejected by Ceiling (rule)" in kim.open(refund(project, 900)).text


def test_a_bulk_decision_shows_each_request_whole_and_is_bound_to_what_it_showed(project, kim):
    queue(project, allow_bulk=True, approvals_required=2)
    queue(project, "strict")
    long = project.agent.file(approval({"text": "word " * 200 + "the end"}))
    edited, strict = refund(project, 2), refund(project, 3, queue="strict")
    assert kim.open("/").html.count('form="bulk"') == 2
    page, items = together(kim, long, edited, strict)
    assert "the end" in page.text
    assert "queue does not allow bulk decisions" in page.text
    project.admin.decide(edited, "edit", value={"amount": 8000})

    items.append(f"{strict['id']}:{strict['digest']}")
    results = kim.post(page.url, item=items, decision="approve")

    assert "1 of 3 recorded" in results.text
    assert "It changed while you were reading it" in results.text
    assert [len(project.agent.fetch(r)["decisions"]) for r in (long, edited, strict)] == [1, 1, 0]


def test_a_bulk_page_takes_junk_and_strangers_calmly(project, other_project, kim, auditor):
    theirs = other_project.agent.file(title="Their secret")
    page, items = together(kim, theirs, {"id": "junk"})
    assert (page.status, items) == (200, [])
    for fields in ({"decision": "approve"}, {"item": "junk", "decision": "approve"}, {}):
        assert kim.post("/bulk/", **fields).status == 422
    results = kim.post("/bulk/", item=f"{theirs['id']}:{theirs['digest']}", decision="approve")
    assert "0 of 1 recorded" in results.text
    assert "Their secret" not in results.text
    assert auditor.open("/bulk/").status == 403
