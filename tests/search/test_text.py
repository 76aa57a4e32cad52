"""What a search finds, and for whom."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from feedback.client.search_text import folded, text_of
from feedback.search.terms import groups_for, terms_of
from tests.search.boxes import in_api, in_audit, in_inbox
from tests.support.record import submit
from tests.support.samples import CALL_SHAPES, approval
from tests.support.visitors import Visitor

FOUND_BY = {
    "Émile Zola": ["émile", "EMILE", "  emile  zola ", "E\u0301mile", "mil", "zo"],
    "Rückerstattung, Straße": ["erstattung", "STRASSE", "ruck"],
    "ΟΔΟΣ Ёлка Łódź İzmir": ["οδός", "елка", "lodz", "izmir"],
    "请尽快退款给我": ["退款", "退", "尽快退款"],
    "환불해 주세요": ["환불"],
    "nonrefundable order A-1041": ["refund", "a-1041", "041", "e order a"],
    'don\u2019t\nsay "NEAR(x)" OR *': ["don't say", '"near(x)" or *', "*"],
    "C:\\tmp 5% a_b\0end": ["\\tmp", "5%", "_", "a_b end"],
}


def test_case_accents_and_spaces_are_ignored_and_a_part_of_a_word_is_enough(project):
    ids = {text: submit(project, payload={"x": text})["feedback_id"] for text in FOUND_BY}
    for text, searches in FOUND_BY.items():
        for search in searches:
            assert in_api(project.agent, search) == [ids[text]], search
    for search in ("zola emile", "emiles", "款退", "a%b", "1042"):
        assert in_api(project.agent, search) == []


def test_quotes_around_a_phrase_are_no_part_of_it(project, ada):
    request = project.agent.file(title="Late delivery of A-1043")
    for typed in ('"A-1043"', " “late delivery” ", "'of a-1043'"):
        assert request["feedback_id"] in ada.open("/feedback/", text=typed).html, typed
        assert in_inbox(ada, typed) == [request["title"]], typed
        assert in_audit(ada, "reviews/request", typed) == [request["id"]], typed
    exports = [url for url in ada.open("/feedback/", text='"A-1043"').links if "format=" in url]
    assert {url.partition("?")[2].partition("&")[0] for url in exports} == {"text=A-1043"}
    assert in_inbox(ada, '1043 "late delivery"') == [request["title"]]
    assert in_inbox(ada, '"delivery late"') == in_api(project.agent, '"A-1043"') == []
    (vote,) = project.reviewer.decide(request, comment="Déjà vu")["decisions"]
    assert in_audit(ada, "reviews/decision", '"deja vu"') == [vote["id"]]


@given(st.text(st.characters(codec="utf-8") | st.sampled_from("ab É退"), max_size=30), st.data())
def test_the_index_has_the_terms_of_any_part_of_a_text(said, data):
    text = text_of(said)
    start, end = sorted(data.draw(st.tuples(*[st.integers(0, len(text))] * 2)))
    stored = {*map(int, terms_of(text).split())}
    assert all(stored.intersection(group) for group in groups_for([text[start:end]]))
    assert folded(text) == text


@pytest.mark.parametrize("shape", CALL_SHAPES.values(), ids=CALL_SHAPES)
def test_a_request_is_found_by_what_it_shows_and_not_by_its_wrapper(project, ada, shape):
    request = project.agent.file(shape({"customer": "Émile", "amount": 80}), title="Lamp")
    for seen in ("lamp", "refund", "customer emile", "amount 80"):
        assert in_api(project.agent, seen) == [request["feedback_id"]], seen
    wrapper = ("title", "prompt", "args", "action", "_approval", "config", '":', "lamp refund")
    assert [word for word in wrapper if in_api(project.agent, word)] == []
    assert (in_inbox(ada, " émile  LAMP "), in_inbox(ada, "args")) == (["Lamp"], [])


def test_a_text_too_varied_to_index_is_found_all_the_same(project):
    noise = random.Random(1).randbytes(30_000).hex()
    large = submit(project, payload={"log": f"{noise} Émile"})["feedback_id"]
    assert in_api(project.agent, "emile") == in_api(project.agent, noise[-9:]) == [large]
    assert in_api(project.agent, "absent") == []


def test_every_box_ignores_case_and_accents(project, ada):
    request = project.agent.file(title="Pay Émile", requested_by="Zoë")
    project.agent.file(title="Another")
    (vote,) = project.reviewer.decide(request, comment="Déjà vu")["decisions"]
    project.key(name="Éclair")
    assert in_inbox(ada, "zoe émile", view="decided") == ["Pay Émile"]
    assert request["feedback_id"] in ada.open("/feedback/", text=" émile ").html
    assert in_audit(ada, "reviews/request", " émile ") == [request["id"]]
    assert in_audit(ada, "records/event", "EMILE") == [request["feedback_id"]]
    assert in_audit(ada, "reviews/decision", "deja") == [vote["id"]]
    assert len(in_audit(ada, "access/key", "eclair")) == 1
    assert len(in_audit(ada, "log/entry", "Request.Filed")) == 2


def test_only_the_audit_finds_a_note_and_nobody_a_masked_secret(project, ada):
    project.admin.ok("PUT", "/queues/pairs", {"approvals_required": 2})
    request = project.agent.file(approval({"password": "hunter2hunter2"}), queue="pairs")
    (noted,) = project.reviewer.decide(request, note="smells of fraud")["decisions"]
    project.admin.decide(request)
    made = submit(project, payload={"api_key": "hunter2hunter2"})["feedback_id"]
    project.agent.ok("POST", f"/feedback/{made}/reject", {"resolution": {"secret": "hunter2"}})
    for word in ("fraud", "hunter2"):
        assert in_api(project.agent, word) == in_inbox(ada, word, view="decided") == []
        assert in_audit(ada, "records/event", word) == in_audit(ada, "reviews/request", word) == []
    assert in_audit(ada, "reviews/decision", "fraud") == [noted["id"]]
    assert in_audit(ada, "reviews/decision", "hunter2") == []


def test_a_search_stays_within_what_the_viewer_may_see(project, other_project, ada):
    kim = Visitor(project.member("kim"))
    project.admin.ok("PUT", "/queues/legal", {"reviewers": [project.email("ada")]})
    context = {"thread_id": "case-7", "tool_call_id": "call-7"}
    hidden = project.agent.file(title="Lawsuit", queue="legal", execution_context=context)
    other_project.agent.file(title="Lawsuit")
    project.agent.file()
    assert in_api(project.agent, "lawsuit") == [hidden["feedback_id"]]
    assert in_inbox(ada, "lawsuit") == ["Lawsuit"]
    assert in_api(project.key(name="another"), "lawsuit") == in_inbox(kim, "lawsuit") == []
    for term in ("lawsuit", hidden["id"], hidden["feedback_id"], *context.values()):
        for page in (kim.open("/", q=term), kim.open("/feedback/", text=term)):
            assert (page.status, "Nothing matches" in page.text) == (200, True), page.url


def test_a_projects_own_categories_are_offered_and_filter_in_any_case(project, other_project, ada):
    ids = [submit(project, category=c)["feedback_id"] for c in ("Tone", "tone", "Rating", "rating")]
    submit(project, source="Café")
    submit(other_project, category="theirs")
    for url in ("/feedback/", "/admin/records/event/"):
        html = ada.open(url).html
        assert '<option value="tone">' in html
        assert '<option value="Café">' in html
        assert "theirs" not in html
    assert in_api(project.agent, category="TONE", order="oldest") == ids[:2]
    assert in_api(project.agent, category="Rating", source="Human", order="oldest") == ids[2:]
    assert len(in_api(project.agent, source="cafe")) == 1
