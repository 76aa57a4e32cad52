"""Insights, the settings for learning, and backtests, in a browser."""

import json
from pathlib import Path

from playwright.sync_api import expect

from tests.browser.pages import button, field
from tests.learning.samples import OPENING, ago, signal
from tests.support.samples import approval, event


def test_an_opening_removed_three_times_is_listed_and_exports_as_pairs(served, visit, queue):
    bodies = [f"Your {thing} ships on Monday." for thing in ("tent", "stove", "rope")]
    page = visit(served, "/insights/", name="admin")
    for body in bodies:
        draft = approval({"body": f"{OPENING} {body}"}, action=queue)
        request = served.agent.file(draft, title=f"Write: {body}")
        page.goto(request["url"])
        field(page, "Edit").check()
        field(page, "body").fill(body)
        with page.expect_navigation():
            page.get_by_role("button", name="Approve, with body").click()
        assert served.agent.fetch(request)["state"] == "approved"

    page.goto("/insights/")
    field(page, "Task type").select_option(queue)
    button(page, "Apply").click()
    page.wait_for_url(f"**task_type={queue}**")
    listed = page.get_by_role("region", name="Phrases that editors remove").get_by_role("listitem")
    expect(listed).to_contain_text([OPENING.lower().rstrip(".")])
    with page.expect_download() as download:
        page.get_by_role("link", name="All edits as pairs").click()
    pairs = map(json.loads, Path(download.value.path()).read_text().splitlines())
    assert [
        (pair["prompt"], json.loads(pair["rejected"])["body"], json.loads(pair["chosen"])["body"])
        for pair in pairs
        if pair["task_type"] == queue
    ] == [(f"Write: {body}", f"{OPENING} {body}", body) for body in bodies]
    listed.get_by_role("link", name="3 removed").click()
    expect(page.locator(".row")).to_have_count(3)


def test_a_column_of_the_chart_leads_to_its_signals(served, visit, queue):
    names = {"producer": queue, "task_type": "<img src=x>" + "W" * 200}
    rule = {"threshold": 2, "window_seconds": 3600, "result_if_met": "blacklist"}
    served.admin.ok("PUT", f"/rules/{queue}", rule | {"applies_when": {"producer": queue}})
    for day, action in enumerate(("approve", "edit", "expired", "edit", "silent_accept")):
        sent = signal(action, occurred_at=ago(day // 2 * 86400), latency_ms=9000 * day, **names)
        served.agent.ok("POST", "/signals", sent)
    failure = event(source="tool", category="timeout", payload={"operation": names["task_type"]})
    served.agent.ok("POST", "/feedback", failure | {"execution_context": {"graph_id": queue}})
    page = visit(served, f"/insights/?producer={queue}", name="admin")
    expect(page.get_by_role("img", name="Approval rate by day")).to_be_visible()
    page.get_by_text("Show as a table").click()
    page.locator(".targets a").last.click()
    expect(page.locator(".row")).to_have_count(2)


def test_a_rule_is_backtested_before_it_is_saved_and_a_signal_rule_is_made(served, visit, queue):
    for amount, decision in ((20, "approve"), (30, "reject"), (80, "reject")):
        asked = approval({"amount": amount}, action=queue)
        served.reviewer.decide(served.agent.file(asked, title=f"Refund {amount}"), decision)
    page = visit(served, "/settings/rules/auto/", name="admin")
    field(page, "Field 1").fill("tool")
    field(page, "Value 1").fill(queue)
    field(page, "Field 2").fill("args.amount")
    field(page, "Comparison 2").select_option(label="is under")
    field(page, "Value 2").fill("50")
    button(page, "Run the backtest").click()
    expect(page.locator("#findings").get_by_role("link")).to_have_text(["Refund 30"])
    expect(field(page, "Value 2")).to_have_value("50")

    page.goto("/settings/learning/rule/")
    field(page, "Name").fill(queue)
    field(page, "Producer").fill(queue)
    field(page, "Within").fill("0")
    button(page, "Save").click()
    expect(field(page, "Within")).to_have_attribute("aria-invalid", "true")
    field(page, "Within").fill("2")
    field(page, "Within").press("Enter")
    expect(page.locator("main")).to_contain_text(f"with producer {queue} of one")
