import pytest
from hypothesis import given
from hypothesis import strategies as st

from feedback.domain.queue_names import is_close, queue_key
from feedback.log.writing import writing
from reviews.actions.queues import create_queue
from reviews.domain.policy import Policy
from reviews.models import Queue
from tests.support.problems import faulty_fields, problem
from tests.support.stand_ins import RealDesk
from tests.support.team import (
    OVER_500,
    UP_TO_50,
    act,
    auto_rule,
    happened,
    queue,
    queue_rule,
    refund,
)
from tests.support.visitors import Visitor

names = st.text("abcdefgh", min_size=4, max_size=12)


@pytest.fixture
def payments(project):
    return queue(project, "payments", approvals_required=2, expires_in=3600)


def place(project, name, to):
    return project.admin.post("/queue-aliases", json={"name": name, "queue": to})


def queue_names(project):
    return [each["name"] for each in project.admin.ok("GET", "/queues")["items"]]


def as_an_older_desk_made(project, name, **policy):
    with writing(project.operator) as log:
        create_queue(log, name, Policy(**policy))


def needs_two(project, request):
    first = project.reviewer.decide(project.agent.fetch(request))
    return (first["state"], project.admin.decide(first)["state"]) == ("pending", "approved")


@given(names, st.data())
def test_any_one_typo_is_close(name, data):
    at = data.draw(st.integers(0, len(name) - 2))
    head, tail = name[:at], name[at:]
    for slip in (tail[1:], f"x{tail}", f"x{tail[1:]}", tail[1] + tail[0] + tail[2:]):
        assert is_close(head + slip, name)


@pytest.mark.parametrize(
    ("known", "close", "other"),
    [
        ("payments", "payment paymnets pyament payments-eu euPayments paýments", "payouts payroll"),
        ("payments", "paymnets-eu", "pavements-eu"),
        ("refunds", "refund refunds2", "replies returns support"),
        ("large-refunds", "refunds_large larg-refund", "small-refunds refunds"),
        ("production", "prod", "staging pr"),
        ("policies", "policy", "posts"),
        ("tier-1", "teir-1", "tier-2 tier-10"),
        ("hr", "rh hr-team", "pr qa 日本語 ---"),
    ],
)
def test_slips_are_close_and_other_names_are_not(known, close, other):
    assert [n for n in f"{close} {other}".split() if is_close(n, known)] == close.split()


@pytest.mark.parametrize("name", ["Payments", " PAYMENTS\t", "pay ments", "pay\u200bments"])
def test_case_and_spacing_make_no_new_queue(project, payments, name):
    request = refund(project, 7000, queue=name)
    assert (request["queue"], queue_names(project)) == ("payments", ["payments"])
    assert needs_two(project, request)


def test_a_name_matches_wherever_a_queue_is_named(project):
    queue(project, "Large refunds", approvals_required=2)
    assert queue(project, "large_refunds", approvals_required=3)["name"] == "Large refunds"
    assert project.admin.ok("GET", "/queues/LargeRefunds")["approvals_required"] == 3
    assert queue_rule(project, "large-refunds", OVER_500)["queue"] == "Large refunds"
    project.admin.ok("PUT", "/routes/r", {"handlers": ["review:LARGE_REFUNDS"]})
    filed = project.key(queues=["large refunds"]).file(queue="LARGE-REFUNDS")
    assert [r["id"] for r in project.admin.requests(queue="largerefunds")] == [filed["id"]]
    ada = Visitor(project.member("admin", "admin"))
    assert filed["title"] in ada.open("/", queue="large refunds").text
    form = {"name": "LARGE refunds", "approvals_required": 1, "claim_lapses_after": "30m"}
    assert "is the name of another queue" in ada.post("/settings/queues/new/", **form).text
    assert project.agent.file(queue="Default")["queue"] == "default"


def test_a_mistyped_name_waits_and_nothing_can_decide_it(project, payments):
    auto_rule(project, "approve", UP_TO_50)
    auto_rule(project, "reject", OVER_500)
    for amount in (5, 7000):
        request = refund(project, amount, queue="payment")
        assert (request["state"], request["expires_at"]) == ("pending", None)
        assert "'payments'" in request["why_unplaced"]
        for decider in (project.reviewer, project.admin, project.key(["decide"])):
            assert not decider.try_to_decide(request).is_success
    assert "until an admin places it" in project.admin.try_to_decide(request, "reject").text
    assert queue_names(project) == ["payments"]
    assert project.admin.ok("GET", "/queue-aliases")["items"] == [
        {"name": "payment", "queue": None, "resembles": "payments", "waiting": 2}
    ]
    problem(project.admin.delete("/queue-aliases/payment"), 409)
    assert act(project.agent, request, "cancel").json()["why_unplaced"] is None


def test_placing_a_name_moves_what_waits_and_what_comes_later(project, payments):
    waiting = [refund(project, 100, queue=name) for name in ("payment", "Payment")]
    problem(project.reviewer.post("/queue-aliases", json={"name": "a", "queue": "b"}), 403)
    assert faulty_fields(place(project, "payment", "payment")) == ["queue"]
    for _ in range(2):
        assert place(project, "PAYMENT", "Payments").json()["queue"] == "payments"
    assert happened(waiting[0]) == ["filed", "moved", "revised"]
    later = refund(project, 100, queue="payment")
    assert len(project.agent.requests(queue="payment")) == 3
    for request in map(project.agent.fetch, (*waiting, later)):
        assert (request["queue"], request["why_unplaced"]) == ("payments", None)
        assert request["expires_at"]
        assert needs_two(project, request)


def test_an_alias_is_not_changed_or_orphaned_by_a_slip(project, payments):
    assert place(project, "money", "payments").is_success
    problem(place(project, "money", "default"), 409)
    assert faulty_fields(place(project, "payments", "default")) == ["name"]
    assert faulty_fields(project.admin.put("/queues/money", json={})) == ["name"]
    problem(project.admin.delete("/queues/money"), 404)
    assert "'money' is an alias" in project.admin.delete("/queues/payments").text
    project.admin.ok("DELETE", "/queue-aliases/Money")
    assert refund(project, 1, queue="money")["queue"] == "money"


def test_a_name_that_was_meant_becomes_a_queue_and_auto_rules_then_run(project, payments):
    auto_rule(project, "reject", OVER_500)
    small, large = (refund(project, amount, queue="payments-test") for amount in (5, 900))
    queue(project, "payments-test")
    assert project.agent.fetch(large)["state"] == "rejected"
    assert project.reviewer.decide(project.agent.fetch(small))["state"] == "approved"
    assert project.admin.ok("GET", "/queue-aliases")["items"] == []


def test_a_queue_with_a_rejecting_rule_of_its_own_counts_as_stricter(project):
    queue(project, "refunds")
    auto_rule(project, "reject", OVER_500, queue="refunds")
    request = refund(project, 900, queue="refund")
    place(project, "refund", "refunds")
    assert (request["state"], project.agent.fetch(request)["state"]) == ("pending", "rejected")


def test_other_new_names_make_a_queue(project, payments):
    queue(project, "replies")
    queue(project, "defaults", approvals_required=2)
    for name in ("support", "payouts", "reply", "default"):
        request = project.agent.file(queue=name)
        assert (request["queue"], project.reviewer.decide(request)["state"]) == (name, "approved")


def test_rules_still_hold_for_a_request_that_waited(project, payments):
    queue(project, "small")
    queue_rule(project, "small", UP_TO_50)
    queue(project, "audit", reviewers=["admin"])
    queue_rule(project, "audit", OVER_500)
    routed, unreadable = (refund(project, amount, queue="payment") for amount in (5, "?"))
    assert (routed["queue"], unreadable["queue"]) == ("small", "payment")
    edited = project.reviewer.decide(routed, "edit", value={"amount": 400})
    assert edited["why_unplaced"]
    place(project, "payment", "payments")
    assert needs_two(project, edited)
    assert project.agent.fetch(edited)["answer"]["args"] == {"amount": 400}
    voted = project.reviewer.decide(project.agent.fetch(unreadable))
    assert project.person("kim").decide(voted)["queue"] == "audit"


def test_of_two_old_queues_with_one_name_the_stricter_holds(project):
    queue(project, "Payments")
    auto_rule(project, "approve", UP_TO_50, queue="Payments")
    already_open = refund(project, 100, queue="Payments")
    as_an_older_desk_made(project, "payments", approvals_required=2)
    for name in ("Payments", "payments", "PAYMENTS"):
        assert needs_two(project, refund(project, 5, queue=name))
    assert needs_two(project, already_open)
    assert project.admin.ok("GET", "/queues/Payments")["approvals_required"] == 1
    problem(project.admin.put("/queues/PAYMENTS", json={}), 409)
    project.admin.ok("DELETE", "/auto-rules/approve")
    project.admin.ok("DELETE", "/queues/Payments")
    assert queue_names(project) == ["payments"]


def test_two_old_queues_that_each_ask_for_something_are_both_passed(project):
    queue(project, "Payments", reviewers=["admin"])
    as_an_older_desk_made(project, "payments", approvals_required=2)
    first = project.admin.decide(refund(project, 5, queue="Payments"))
    assert (first["state"], first["queue"]) == ("pending", "payments")
    assert project.reviewer.decide(first)["state"] == "approved"


def test_a_backtest_follows_aliases_and_leaves_out_what_waits(project):
    queue(project, "payments", reviewers=["admin"])
    refund(project, 5, queue="payment")
    rule = {"decision": "approve", "conditions": [UP_TO_50]}
    assert project.admin.ok("POST", "/backtests", rule)["matched"] == 0
    place(project, "payment", "payments")
    assert project.admin.ok("POST", "/backtests", rule | {"queue": "Payments"})["matched"] == 1


def test_the_agents_log_says_why_it_waits(project, payments, caplog):
    manager = RealDesk(project).manager
    assert not manager.ask("Pay?", "Pay?", queue="payment", timeout=0)
    assert "until an admin places it" in caplog.text


def test_an_admin_finds_and_places_it_in_the_console(project, payments):
    request = refund(project, 7000, queue="payment", title="Wire it")
    ada, kim = Visitor(project.member("admin", "admin")), Visitor(project.member("kim"))
    assert "Wire it" in ada.open("/", view="attention").text
    assert "Wire it" not in kim.open("/", view="mine").text
    assert "1 waiting" in ada.open("/settings/queues/").text
    assert ["Place in this queue" in v.open(request).buttons for v in (ada, kim)] == [True, False]
    form = {"name": "payment", "queue": "payments", "request": request["id"]}
    assert kim.post("/settings/queues/aliases/", **form).status == 403
    assert "placed it in the queue payments" in ada.post("/settings/queues/aliases/", **form).text
    alias = Queue.objects.get(project=project.id, key=queue_key("payment"))
    assert "is removed" in ada.post(f"/settings/queues/aliases/{alias.id}/remove/").text


def test_of_several_stricter_queues_the_closest_is_offered(project):
    queue(project, "payment-runs", approvals_required=2)
    queue(project, "payment-fund", approvals_required=3)
    assert "'payment-runs'" in project.agent.file(queue="payment-run")["why_unplaced"]


def test_a_slip_for_an_alias_waits_too(project):
    queue(project, "payments", approvals_required=2)
    project.admin.ok("POST", "/queue-aliases", {"name": "billing", "queue": "payments"})
    assert "'payments'" in refund(project, 80, queue="biling")["why_unplaced"]


def test_what_waits_is_shown_only_to_the_present_reviewers_of_the_queue_it_resembles(project):
    lee = project.person("lee")
    queue(project, "hr", reviewers=["kim", "lee"])
    request = refund(project, 80, queue="hr-cases")
    assert [each["id"] for each in lee.requests()] == [request["id"]]
    queue(project, "hr", reviewers=["kim"])
    assert lee.requests() == []


def test_an_older_queue_with_a_close_name_is_pointed_out(project):
    refund(project, 80, queue="wire"), refund(project, 80, queue="support")
    queue(project, "wires", approvals_required=2)
    page = Visitor(project.member("ada", "admin")).open("/settings/queues/")
    assert page.text.count("close to that of the stricter queue wires") == 1
