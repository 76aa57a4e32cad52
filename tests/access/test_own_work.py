"""Whose work is whose, how an admin shares it, and what a refusal says."""

import random
from importlib import import_module
from io import StringIO

import pytest
from django.apps import apps
from django.core.management import CommandError, call_command
from django.db import transaction

from feedback.access.actions.keys import revoke_key
from feedback.access.queries import key_with_secret
from feedback.domain.actors import DEFAULT_SCOPES
from tests.reviews.console.scenes import OUTCOMES, PausedThread, question
from tests.support import team
from tests.support.problems import problem
from tests.support.project import api_with
from tests.support.samples import event
from tests.support.visitors import Visitor

pytestmark = pytest.mark.storage

CLAIM = {"graph": "refunds", "resumer": "r"}


def command(project, *arguments):
    printed, said = StringIO(), StringIO()
    call_command(*arguments, "--project", project.row.slug, stdout=printed, stderr=said)
    return printed.getvalue().strip(), said.getvalue()


def follow(project, refusal):
    """Run the command that a refusal names."""
    command(project, *refusal["detail"].partition("feedback-desk ")[2].split())


def approved_pause(project):
    thread = PausedThread(project.agent, graph="refunds")
    project.reviewer.decide(thread.request)
    return thread


def test_a_runner_is_told_at_once_that_it_has_no_right_and_one_step_cures_it(project):
    runner = project.key(["resume"], name="runner")
    refusal = problem(runner.post("/deliveries/claim", json=CLAIM), 403)
    assert "no right to the graph 'refunds'" in refusal["detail"]
    follow(project, refusal)
    thread = approved_pause(project)
    thread.agent = runner
    thread.deliver(question("second"), **OUTCOMES["Finished"])
    # What the runner filed on the agent's thread is still the agent's.
    assert [each["state"] for each in project.agent.requests()] == ["approved", "pending"]


def test_a_default_key_is_refused_a_graph_whose_threads_are_all_another_agents(project):
    approved_pause(project)
    refusal = problem(project.key(name="other").post("/deliveries/claim", json=CLAIM), 403)
    assert refusal["detail"].endswith("feedback-desk grantkey other --graphs refunds")


def test_two_agents_on_one_graph_each_get_their_own_answers(project):
    other = project.key(name="other")
    theirs = PausedThread(other, graph="refunds")
    ours = approved_pause(project)
    assert other.ok("POST", "/deliveries/claim", CLAIM)["claim"] is None
    assert "Nothing is running" in Visitor(project.member("kim")).open(ours.request).text
    project.reviewer.decide(theirs.request)
    assert other.ok("POST", "/deliveries/claim", CLAIM)["claim"]["thread_id"] == theirs.name


def test_a_replaced_key_leaves_the_work_with_its_agent(project):
    thread = approved_pause(project)
    revoke_key(key_with_secret(project.agent.secret).id, actor=project.operator)
    thread.agent = project.key()
    thread.deliver(**OUTCOMES["Finished"])
    assert thread.agent.fetch(thread.request)["delivery"]["state"] == "delivered"


def test_graph_access_does_not_confine_and_can_be_withdrawn(project):
    request, helper = approved_pause(project).request, project.key(name="helper")
    follow(project, problem(helper.get(f"/requests/{request['id']}"), 403))
    own = helper.file(execution_context={"graph_id": "faq"})
    assert [each["id"] for each in helper.requests()] == [request["id"], own["id"]]
    command(project, "grantkey", "helper", "--graphs", "refunds", "--remove")
    assert [each["id"] for each in helper.requests()] == [own["id"]]


def test_an_admin_gives_and_withdraws_access_on_the_keys_page(project):
    request, runner = approved_pause(project).request, project.key(name="runner")
    admin, path = Visitor(project.member("admin", "admin")), f"/requests/{request['id']}"
    for button, typed, status in (
        ("Give access", {"graphs": "refunds"}, 200),
        ("Withdraw refunds", {}, 403),
        ("Let it read everything", {}, 200),
        ("Stop it reading everything", {}, 403),
    ):
        assert "runner (" in admin.submit(admin.open("/settings/keys/"), button, **typed).text
        assert runner.get(path).status_code == status


def test_graph_access_withdraws_no_request_that_only_names_the_graph(project):
    request = project.agent.file(execution_context={"graph_id": "refunds"})
    helper = project.key(name="helper", granted_graphs=["refunds"])
    problem(team.act(helper, request, "cancel"), 403)
    assert team.act(project.key(), request, "cancel").json()["state"] == "cancelled"


def test_a_dashboard_is_told_how_to_read_everything(project):
    request = project.agent.file()
    secret, said = command(project, "createkey", "--name", "dashboard", "--scopes", "read")
    assert "so far sees nothing" in said
    dashboard = api_with(secret)
    follow(project, problem(dashboard.get(f"/requests/{request['id']}"), 403))
    assert dashboard.requests() == [request]


def test_a_key_that_cannot_file_gets_the_graphs_that_it_is_limited_to(project):
    flags = ("--name", "runner", "--scopes", "resume", "--graphs", "refunds")
    secret, said = command(project, "createkey", *flags)
    thread = approved_pause(project)
    claim = api_with(secret).ok("POST", "/deliveries/claim", CLAIM)["claim"]
    assert (claim["thread_id"], said) == (thread.name, "")


def test_graph_access_beyond_a_keys_limit_is_refused(project):
    project.key(name="faq", graphs=["faq"])
    with pytest.raises(CommandError, match="limited to faq"):
        command(project, "grantkey", "faq", "--graphs", "refunds")


def test_an_idempotency_key_never_hands_over_another_agents_approval(project):
    approved = project.reviewer.decide(project.agent.file(idempotency_key="order-1"))
    body = {"title": "A question", "prompt": "Ship it?", "idempotency_key": "order-1"}
    reply = project.key(name="other").post("/requests", json=body)
    assert "another agent" in problem(reply, 409)["detail"]
    assert approved["feedback_id"] not in reply.text
    assert project.key().ok("POST", "/requests", body)["id"] == approved["id"]


def test_a_key_limited_to_a_queue_follows_its_request_where_a_rule_takes_it(project):
    team.queue(project, "large")
    team.queue_rule(project, "large", team.OVER_500)
    key = project.key(queues=["default"])
    request = key.file(question()["prompt"] | {"args": {"amount": 900}})
    assert (request["queue"], key.requests()) == ("large", [request])


def test_a_request_is_seen_by_its_present_queue_and_whom_it_was_escalated_to(project):
    kim, boss = project.person("kim"), project.person("boss")
    project.member("lee")
    team.queue(project, "large", reviewers=["lee"], escalate_to=["boss"], escalate_after=60)
    team.queue_rule(project, "large", team.OVER_500)
    request = team.refund(project, 80)
    assert kim.decide(request, "edit", value={"amount": 900})["queue"] == "large"
    assert kim.requests() == boss.requests() == []
    assert "names its reviewers" in problem(kim.get(f"/requests/{request['id']}"), 403)["detail"]
    team.fire(request, "request.escalation")
    assert (len(boss.requests()), kim.requests()) == (1, [])


def test_an_admin_who_runs_an_agents_thread_is_the_requester_and_the_agent_keeps_it(project):
    team.queue(project, exclude_requester=True)
    thread = PausedThread(project.agent)
    thread.agent = project.admin
    (request,) = thread.report(pauses=[question("second")])
    problem(project.admin.try_to_decide(request), 403)
    assert project.agent.fetch(request)["state"] == "pending"


def test_only_admins_and_auditors_export(project):
    project.agent.ok("POST", "/feedback", event())
    statuses = {
        role: Visitor(project.member(role, role)).client.get("/settings/data/export/?format=jsonl")
        for role in ("reviewer", "auditor", "admin")
    }
    assert [reply.status_code for reply in statuses.values()] == [403, 200, 200]


@pytest.mark.parametrize("seed", range(4))
def test_a_key_lists_and_fetches_exactly_what_the_rule_gives_it(project, seed):
    chance, names = random.Random(seed), ["a", "b", "c"]

    def some(values):
        return chance.sample(values, chance.choice([0, 0, 1, 2]))

    filers, work = {name: project.key(name=name) for name in names}, {}
    for _ in range(12):
        owner, graph, queue = (chance.choice(each) for each in (names, [*names, None], names))
        context = graph and {"graph_id": graph}
        work[filers[owner].file(queue=queue, execution_context=context)["id"]] = owner, graph, queue
    for _ in range(8):
        name, graphs, queues = chance.choice([*names, "new"]), some(names), some(names)
        granted, reads_all = some(graphs * 2 or names), chance.random() < 0.3
        scopes = [*DEFAULT_SCOPES, *["read_all"] * reads_all]
        key = project.key(scopes, name=name, graphs=graphs, queues=queues, granted_graphs=granted)
        expected = {
            pk
            for pk, (owner, graph, queue) in work.items()
            if (reads_all or owner == name or graph in granted)
            and (not graphs or graph in graphs)
            and (not queues or queue in queues)
        }
        assert {each["id"] for each in key.requests()} == expected
        assert {pk for pk in work if key.get(f"/requests/{pk}").is_success} == expected


def test_an_upgrade_keeps_what_each_key_was_using(project):
    keys = {
        "runner": project.key(name="runner", granted_graphs=["refunds"]),
        "dashboard": project.key(["read"], name="dashboard"),
        "limited": project.key(name="limited", graphs=["faq"]),
        "agent": project.agent,
    }
    thread = approved_pause(project)
    thread.agent = keys["runner"]
    thread.deliver(**OUTCOMES["Finished"])
    command(project, "grantkey", "runner", "--graphs", "refunds", "--remove")

    upgrade = import_module("reviews.migrations.0006_owners_of_earlier_work")
    with transaction.atomic():
        upgrade.grant_keys(lambda label: apps.get_model(label).objects, project.row)

    rows = {name: key_with_secret(api.secret) for name, api in keys.items()}
    assert {name: (key.granted_graphs, "read_all" in key.scopes) for name, key in rows.items()} == {
        "runner": (["refunds"], False),
        "dashboard": ([], True),
        "limited": (["faq"], False),
        "agent": (["refunds"], False),
    }
