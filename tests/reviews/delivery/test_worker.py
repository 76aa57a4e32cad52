"""The main job, through real processes: an agent pauses and exits, and Celery resumes it."""

from concurrent.futures import ThreadPoolExecutor

from tests.agents.common import effects_in

REFUNDS = "refunds=tests.agents.refunds:agent"


def pause(desk, order, amount=80):
    result = desk.run("-m", "tests.agents.refunds", order, amount)
    assert result.returncode == 0, result.stderr
    (request,) = desk.agent.pending(order)
    return request


def test_a_pause_outlives_its_agent_and_the_server(new_desk):
    desk = new_desk().serve(REFUNDS)
    approved, edited, rejected = (pause(desk, order) for order in "abc")
    desk.server.kill()
    desk.serve(REFUNDS)

    desk.reviewer.decide(approved)
    desk.reviewer.decide(edited, "edit", value={"order": "b", "amount": 25})
    desk.reviewer.decide(rejected, "reject", comment="Too late")

    deliveries = [desk.agent.delivery(request) for request in (approved, edited, rejected)]
    assert [(d["state"], d["run"], d["result"]) for d in deliveries] == [
        ("delivered", "finished", "Paid 80"),
        ("delivered", "finished", "Paid 25"),
        ("delivered", "finished", "Declined"),
    ]
    assert sorted(effects_in(desk.folder), key=lambda effect: effect["order"]) == [
        {"order": "a", "paid": 80},
        {"order": "b", "paid": 25},
        {"order": "c", "declined": "Too late"},
    ]
    events = [desk.agent.ok("GET", f"/feedback/{r['feedback_id']}") for r in (approved, rejected)]
    assert [event["status"] for event in events] == ["resolved", "rejected"]
    desk.assert_log_verifies()


def test_twenty_racing_decisions_give_one_outcome_and_one_resume(new_desk):
    desk = new_desk().serve(REFUNDS)
    request = pause(desk, "raced")
    people = [desk.reviewer, desk.second, desk.admin]

    def decide(index):
        value = {"order": "raced", "amount": index + 1}
        return people[index % 3].try_to_decide(request, "edit", value=value).status_code

    with ThreadPoolExecutor(20) as pool:
        statuses = list(pool.map(decide, range(20)))

    assert sorted(statuses) == [200] + [409] * 19
    assert desk.agent.delivery(request)["state"] == "delivered"
    assert desk.server.stop() == 0
    assert effects_in(desk.folder) == [{"order": "raced", "paid": statuses.index(200) + 1}]


def test_an_answer_waits_until_a_worker_has_the_graph(new_desk):
    desk = new_desk().serve()
    request = pause(desk, "early")
    assert desk.reviewer.decide(request)["delivery"]["state"] == "waiting"
    desk.server.kill()

    desk.serve(REFUNDS)

    assert desk.agent.delivery(request)["state"] == "delivered"
    assert effects_in(desk.folder) == [{"order": "early", "paid": 80}]
