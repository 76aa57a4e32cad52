"""A graph pauses, the desk is killed, a reviewer decides in the browser, and the graph goes on."""

import re

import pytest
from playwright.sync_api import expect

from tests.agents.common import effects_in
from tests.browser.pages import button, field, row, wait_for_page, wait_until_live
from tests.support.desk import Desk
from tests.support.processes import free_port, redis_server

GRAPH = "refunds=tests.agents.refunds:agent"


def test_in_one_process_on_its_own(new_desk, visit):
    desk = new_desk()
    do_the_main_job(desk, visit, serve=lambda: desk.serve(GRAPH))


@pytest.mark.services
def test_on_postgresql_and_redis_with_a_separate_worker(template_on, tmp_path, visit):
    port, template = free_port(), template_on("postgresql")
    with (
        redis_server(port),
        Desk(template, tmp_path, FEEDBACK_BROKER_URL=f"redis://127.0.0.1:{port}") as desk,
    ):
        desk.start("worker", graphs=[GRAPH])
        desk.start("scheduler")
        do_the_main_job(desk, visit, serve=desk.serve)


def do_the_main_job(desk, visit, *, serve):
    serve()
    page = visit(desk)
    wait_until_live(page)
    for order in ("approved", "rejected"):
        pause(desk, order)
        expect(row(page, f"Refund {order}")).to_be_visible()

    desk.server.kill()
    expect(page.locator("#connection")).to_have_text("Reconnecting…")
    serve()
    pause(desk, "edited")
    expect(page).to_have_title(re.compile(r"^\(3\) Inbox"))
    assert effects_in(desk.folder) == []

    row(page, "Refund approved").click()
    decide(page, "Approve", result="Paid 80")

    page.get_by_role("link", name="Next").click()
    expect(page.locator("h1")).to_have_text("Refund rejected")
    field(page, "Message to the agent").fill("No receipt")
    decide(page, "Reject", result="Declined")

    page.get_by_role("link", name="Next").click()
    wait_for_page(page, "Refund edited")
    field(page, "Edit").check()
    field(page, "amount").fill("60")
    page.get_by_role("link", name="Graphs").click()
    expect(page.locator("h1")).to_have_text("Graphs")
    page.go_back()
    expect(button(page, "Approve, with amount 60")).to_be_visible()
    button(page, "Claim").click()
    expect(button(page, "Release")).to_be_visible()
    page.reload()
    decide(page, "Approve, with amount 60", result="Paid 60")

    assert effects_in(desk.folder) == [
        {"order": "approved", "paid": 80},
        {"order": "rejected", "declined": "No receipt"},
        {"order": "edited", "paid": 60},
    ]
    desk.assert_log_verifies()


def pause(desk, order):
    ran = desk.run("-m", "tests.agents.refunds", order, 80)
    assert ran.returncode == 0, ran.stderr


def decide(page, label, *, result):
    button(page, label).click()
    expect(page.locator("#outcome")).to_contain_text("its run finished")
    expect(page.locator("#outcome")).to_contain_text(result)
