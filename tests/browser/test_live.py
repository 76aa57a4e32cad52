import re

import pytest
from playwright.sync_api import expect
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from reviews.console.consumers import ACCESS_LOST
from tests.browser.pages import button, field, row, sign_in, wait_until_live
from tests.reviews.console.scenes import OUTCOMES, PausedThread, question
from tests.support import samples


def socket_to(desk, page, *, project="default", **headers):
    cookie = "; ".join(f"{each['name']}={each['value']}" for each in page.context.cookies())
    sent = {"Origin": desk.url, "Cookie": cookie} | headers
    url = f"ws://127.0.0.1:{desk.port}/ws/projects/{project}/"
    return connect(url, additional_headers={k: v for k, v in sent.items() if v}, proxy=None)


@pytest.mark.parametrize("cursor", ["hover", "focus"])
def test_an_update_never_moves_the_row_under_the_cursor(served, visit, queue, cursor):
    first, _ = (served.agent.file(title=title, queue=queue) for title in ("First", "Second"))
    page = visit(served, f"/?queue={queue}")
    wait_until_live(page)
    getattr(row(page, "Second"), cursor)()
    place = row(page, "Second").bounding_box()
    served.second.decide(first)
    for title in ("Urgent", "Pressing"):
        served.agent.file(title=title, queue=queue, priority="urgent")
    expect(page.locator(".gone")).to_contain_text("First")
    expect(row(page, "Pressing")).to_be_visible()
    assert row(page, "Second").bounding_box() == place
    page.locator("h1").click()
    expect(page.locator(".row-title")).to_have_text(["Urgent", "Pressing", "Second"])


def test_the_outcome_arrives_on_the_open_page(served, visit):
    thread = PausedThread(served.agent)
    page = visit(served, thread.request["url"])
    button(page, "Approve").click()
    expect(page.locator("#outcome")).to_contain_text("Nothing is running to resume")
    thread.claim()
    expect(page.locator("#outcome")).to_contain_text("Resuming the graph")
    thread.finish(question(), **OUTCOMES["Delivery failed"])
    button(page, "Retry").click()
    expect(page.locator("#history")).to_contain_text("retried the delivery")
    thread.deliver(**OUTCOMES["Finished"])
    expect(page.locator("#outcome")).to_contain_text("its run finished")


def test_a_held_message_arrives_on_the_open_page_and_leaves_the_form_good(served, visit):
    thread = PausedThread(served.agent)
    page = visit(served, thread.request["url"])
    wait_until_live(page)
    field(page, "Internal note").fill("Checked")
    thread.report(pauses=[question()], held_messages=[{"role": "user", "text": "Any news?"}])
    expect(page.locator("#cautions")).to_contain_text("Any news?", timeout=10_000)
    button(page, "Approve").click()
    expect(page.locator("#history")).to_contain_text("Checked")


def test_someone_elses_decision_is_shown_and_wipes_no_typing(served, visit):
    request = served.agent.file(samples.approval())
    reading, typing = visit(served, request["url"], name="admin"), visit(served, request["url"])
    field(typing, "Edit").check()
    field(typing, "amount").fill("6")
    expect(typing.locator(".changes ins")).to_have_text("6")
    served.second.decide(request, "reject")
    expect(reading.locator("#outcome")).to_contain_text("Rejected by second@example.com")
    expect(reading.locator("#vote-form")).to_have_count(0)
    expect(typing.locator("#outdated")).to_contain_text("Rejected by second@example.com")
    expect(field(typing, "amount")).to_have_value("6")
    expect(field(typing, "amount")).to_be_focused()
    expect(button(typing, "Approve, with amount 6")).to_be_disabled()


def test_typing_outlasts_signing_in_again(served, visit):
    request = served.agent.file()
    page = visit(served, request["url"])
    field(page, "Internal note").fill("Half a thought")
    page.context.clear_cookies()
    served.agent.file()
    expect(page.locator("#connection")).to_have_text("Signed out")
    sign_in(page.context.new_page(), "reviewer")
    served.agent.file()
    wait_until_live(page)
    button(page, "Approve").click()
    expect(page.locator("#history")).to_contain_text("Half a thought")


def test_a_new_revision_is_announced_and_never_slipped_in(served, visit, queue):
    served.admin.ok("PUT", f"/queues/{queue}", {"approvals_required": 2})
    request = served.agent.file(samples.approval(), queue=queue)
    page = visit(served, request["url"])
    served.second.decide(request, "edit", value=samples.REFUND | {"amount": 8000})
    expect(page.locator("#outdated")).to_contain_text("has changed this request")
    expect(page.locator("#vote-form [name=digest]")).to_have_value(request["digest"])
    expect(page.locator("#question")).not_to_contain_text("8000")
    button(page, "Approve").click()
    expect(page.locator("#question ins")).to_have_text("8000")
    assert served.agent.fetch(request)["state"] == "pending"
    button(page, "Approve the proposal, with amount 8000").click()
    expect(page.locator("#status-line")).to_contain_text("Approved with edits")


def test_the_inbox_catches_up_on_what_it_missed(served, visit, queue):
    page, sockets = visit(served), []
    page.clock.install(time=0)
    page.clock.pause_at(3600)
    page.route_web_socket(re.compile("/ws/"), lambda socket: sockets.append(socket))
    page.goto(f"/?queue={queue}")
    wait_until_live(page)
    sockets[0].close()
    expect(page.locator("#connection")).to_have_text("Reconnecting…")
    served.agent.file(title="Missed", queue=queue)
    page.clock.resume()
    expect(row(page, "Missed")).to_be_visible()
    wait_until_live(page)


def test_the_socket_is_for_members_on_the_desks_own_pages(served, visit):
    page = visit(served)
    refused = [
        {"Origin": "http://elsewhere.example"},
        {"Origin": f"http://127.0.0.1:{served.port + 1}"},
        {"Origin": None},
        {"Cookie": None},
        {"Cookie": "desk_session=made-up-session"},
        {"project": "elsewhere"},
        {"project": "no/such/route"},
    ]
    for difference in refused:
        with pytest.raises(InvalidStatus, match="403"):
            socket_to(served, page, **difference)
    with socket_to(served, page) as socket:
        socket.send("not JSON")
        theirs, ours = served.stranger.file(), served.agent.file()
        while ours["id"] not in (heard := socket.recv(timeout=30)):
            assert theirs["id"] not in heard
        assert theirs["id"] not in heard


def test_losing_access_closes_the_socket_and_the_page(new_desk, visit):
    desk = new_desk().serve()
    member, leaver = visit(desk), visit(desk, name="second")
    admin = visit(desk, "/settings/members/", name="admin")
    with socket_to(desk, member) as deactivated, socket_to(desk, leaver) as signed_out:
        admin.get_by_text("Deactivate reviewer@example.com").click()
        button(admin, "Take away access").click()
        expect(admin.get_by_text("no longer has access")).to_be_visible()
        leaver.locator(".person summary").click()
        button(leaver, "Sign out").click()
        expect(button(leaver, "Sign in")).to_be_visible()
        desk.agent.file()
        for socket in (deactivated, signed_out):
            with pytest.raises(ConnectionClosed) as closed:
                socket.recv(timeout=30)
            assert closed.value.rcvd.code == ACCESS_LOST
    expect(member.locator("main")).to_contain_text("not a member of any project")
