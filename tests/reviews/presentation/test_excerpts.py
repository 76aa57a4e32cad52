"""A long question is folded, and all of it can still be reached."""

import json
import random
import re
from html import unescape
from urllib.parse import parse_qs, urlencode

import pytest

from feedback.client.wire.limits import MAX_ITEM_BYTES
from reviews.presentation.excerpts import excerpt_of, follow
from reviews.presentation.values import value_html
from tests.support import samples

pytestmark = pytest.mark.lengthy

ROWS = [{"sku": f"S{number}", "count": 1, "price": 2.5} for number in range(15_000)]
ARGS = {"rows": ROWS, "amount": 4242}


def folds_in(html):
    return [unescape(url) for url in re.findall(r'href="([^"]*)">Read on', html)]


def test_a_page_stays_small_and_its_links_lead_through_every_row(project, kim):
    request = project.agent.file(samples.approval(ARGS))
    assert len(kim.open(f"/feedback/{request['feedback_id']}/").html) < 60_000
    page = kim.open(request)
    assert len(page.html) < 60_000
    assert "4242" in page.text
    assert "your decision covers all of it" in page.text

    html, seen = page.html, []
    while True:
        seen += re.findall(r">(S\d+)<", html)
        if not (onward := folds_in(html)):
            break
        html = kim.client.get(*onward).content.decode()
        assert len(html) < 400_000
    assert seen == [row["sku"] for row in ROWS]


@pytest.mark.parametrize("seed", range(30))
def test_whatever_its_shape_each_character_is_on_exactly_one_page(seed):
    dice = random.Random(seed)

    def grown(depth):
        count = dice.choice([1, 2, 5])
        match dice.randrange(3) if depth else 0:
            case 0:
                return "§" * dice.choice([1, 30, 900])
            case 1:
                return [grown(depth - 1) for _ in range(count)]
        return {f"k.{number}": grown(depth - 1) for number in range(count)}

    document, links, count = [grown(5), grown(5)], ["?at=&from=0"], 0
    while links:
        query = parse_qs(links.pop()[1:], keep_blank_values=True)
        place = tuple(int(step) for step in query["at"][0].split(".") if step)
        value, start = follow(document, place)[1], int(query["from"][0])
        html = value_html(excerpt_of(value, 700, url="", place=place, start=start))
        count += html.count("§")
        links += folds_in(html)
    assert count == json.dumps(document, ensure_ascii=False).count("§")


def test_an_edit_keeps_a_long_value_and_a_change_deep_in_it_is_never_folded(project, kim, lee):
    project.admin.ok("PUT", "/queues/default", {"approvals_required": 2})
    request = project.agent.file(samples.approval(ARGS))
    page = kim.press(kim.open(request), "", mode="edit", fill={"amount": "50"}, as_json="item0")
    edited = json.loads(page.fields[page.name_of("Arguments")])
    assert edited == ARGS | {"amount": 50}
    edited["rows"][14_000]["price"] = 999
    project.admin.decide(request, "edit", value=edited)

    page = lee.open(request)
    assert "rows.14000.price2.5999" in page.text
    assert len(page.html) < 60_000
    closed = lee.press(page)
    assert len(closed.html) < 60_000
    assert lee.client.get(f"/requests/{request['id']}/json/").json()["answer"]["args"] == edited


def test_a_mask_is_marked_on_a_later_page(project, kim):
    args = {"rows": [*ROWS[:500], {"sku": "a", "password": "hunter-22"}]}
    (onward,) = folds_in(kim.open(project.agent.file(samples.approval(args))).html)
    html = kim.open(onward).html
    assert ('class="masked"' in html, "hunter-22" in html) == (True, False)


def test_a_folded_request_is_left_out_of_a_bulk_decision(project, kim):
    project.admin.ok("PUT", "/queues/default", {"allow_bulk": True})
    request = project.agent.file(samples.approval({"rows": ROWS[:500]}))
    page = kim.open("/bulk/", id=request["id"])
    assert "It is too long to show here" in page.text
    assert request["digest"] not in page.html


@pytest.mark.parametrize("query", ["at=99", "at=-1", "at=x", "from=99", "from=-1", "at=0.0.0"])
def test_a_place_that_the_question_does_not_have_is_not_found(project, kim, query):
    request = project.agent.file(samples.approval())
    assert kim.open(f"/requests/{request['id']}/rest/?{query}").status == 404


def test_json_that_is_too_large_to_post_with_indents_has_none(project, kim):
    args = {"grid": json.loads("[" * 40 + ",".join("0" * 50_000) + "]" * 40)}
    page = kim.open(project.agent.file(samples.approval(args)))
    page = kim.press(page, "", mode="edit", as_json="item0")
    assert json.loads(page.fields[page.name_of("Arguments")]) == args
    assert len(urlencode(page.fields).replace("%0A", "%0D%0A")) < 4 * MAX_ITEM_BYTES
