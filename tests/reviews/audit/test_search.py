"""Finding one thing, and getting from it to the rest."""

import re

import pytest
from django.apps import apps
from django.test.utils import override_script_prefix
from django.utils import timezone

from feedback.access.audit.site import audit_site
from feedback.access.models import Key, Member
from feedback.log.models import Content, Entry
from reviews.models import Decision, Request
from tests.reviews.audit.scene import ADMINS, Scene
from tests.support import team
from tests.support.record import assert_is_text, queries_for, submit_many
from tests.support.visitors import Visitor

pytestmark = pytest.mark.lengthy


def page_of(label, pk):
    return f"{audit_site.get_model_admin(apps.get_model(label)).list_url}{pk}/change/"


def request_page(request):
    return page_of("reviews.Request", request["id"])


def in_order(text, *phrases):
    for phrase in phrases:
        _, found, text = text.partition(phrase)
        assert found, phrase


def test_a_request_says_who_decided_on_what_how_why_and_with_what_result(theirs):
    in_order(
        theirs.auditor.open(request_page(theirs.request)).text,
        *("Revision 1", "Matches its digest", f"{theirs.email('kim')} approved with edits via api"),
        *("Note TheirsAlone", "What they saw", "amount80", "2 approvals", theirs.request["digest"]),
        *(
            "Revision 2",
            "Matches its digest",
            f"{theirs.email('lee')} approved the proposal via api",
        ),
        *("with the proposal to edit", "amount8060", theirs.edited["digest"]),
        *("Why", "Evidence TheirsAlone", "What happened next", "The bank said so."),
        *("Asked nextRefund A-1 (next)", "In the log", "delivery.finished"),
    )


def test_the_box_takes_any_id_thread_or_email(ours, theirs):
    request, vote = ours.request, Decision.objects.filter(request=ours.request["id"]).first()
    entry = Entry.objects.get(about=request["feedback_id"], type="request.filed")
    leading_to_the_request = (
        *(request["id"], request["id"].upper(), request["feedback_id"], request["digest"], vote.id),
        *(f" {ours.thread_id} ", ours.run_id, f"customer {ours.mark}", ours.email("KIM")),
    )
    for term in leading_to_the_request:
        page = ours.auditor.open("/admin/", q=term)
        assert request_page(request) in page.links, term
        assert "<script>alert" not in page.html
        assert "Nothing has that id" in theirs.auditor.open("/admin/", q=term).text
    assert page_of("log.Entry", entry.id) in ours.auditor.open("/admin/", q=entry.hash).links


def test_from_anything_the_request_is_a_click_away_and_from_a_token_two(theirs):
    request = Request.objects.get(pk=theirs.request["id"])
    runs = audit_site.get_model_admin(apps.get_model("provenance.Run"))
    starts = [
        *map(runs.url_of, theirs.rows(runs)),
        page_of("records.Event", theirs.event["feedback_id"]),
        page_of("records.Event", request.event_id),
        page_of("reviews.Decision", request.decisions.last().id),
        page_of("reviews.Delivery", request.delivery.id),
        page_of("reviews.Thread", request.thread_id),
        page_of("access.Member", Member.objects.get(email=theirs.email("lee")).id),
        page_of("access.Key", request.owner.removeprefix("key:")),
        page_of("log.Entry", Entry.objects.filter(about=request.event_id).last().id),
    ]
    for start in starts:
        assert request_page(theirs.request) in theirs.auditor.open(start).links, start
    token = page_of("access.Key", Key.objects.get(member__email=theirs.email("lee")).id)
    assert starts[-3] in theirs.auditor.open(token).links


def test_no_link_on_a_requests_page_is_broken(theirs):
    links = set(theirs.auditor.open(request_page(theirs.request)).links) - {"#main"}
    of_each_kind = {re.sub(r"[\w-]{36}", "", link): link for link in links}.values()
    for link in set(of_each_kind) - {admin.list_url for admin in ADMINS}:
        assert theirs.auditor.client.get(link).status_code == 200, link


def test_on_a_sub_path_every_address_stays_under_it(theirs, settings):
    thread, event = theirs.thread_id, theirs.event["feedback_id"]
    pages = [
        *(request_page(theirs.request), f"/admin/?q={thread}", "/admin/log/entry/"),
        *("/admin/evidence/", "/feedback/", f"/feedback/{event}/", f"/threads/{thread}/"),
    ]
    settings.BASE_PATH = settings.FORCE_SCRIPT_NAME = "/desk"
    settings.STATIC_URL = "/desk/static/"
    with override_script_prefix("/desk/"):
        for path in pages:
            page = theirs.auditor.open(path)
            assert page.status == 200
            assert re.findall(r'(?:href|src|action)="(?!/desk/|[?#])[^"]*', page.html) == []


def test_a_rule_is_named_as_the_one_that_decided(project):
    team.auto_rule(project, "approve", team.UP_TO_50, name="petty-cash")
    auditor, request = Visitor(project.member("ada", "auditor")), team.refund(project, 5)
    page = auditor.open(request_page(request))
    assert re.search(r"petty-cash.{0,20} approved via rule", page.text)
    rule = next(link for link in page.links if re.search("/rule/.+/change/", link))
    assert request_page(request) in auditor.open(rule).links


def test_lists_filter_and_turn_pages(project):
    auditor, today = Visitor(project.member("ada", "auditor")), timezone.now().date()
    ids = submit_many(project, 51, payload={"said": 'a "needle"'})
    submit_many(project, 1, category="comment")

    def listed(**query):
        page = auditor.open("/admin/records/event/", **query)
        return re.findall(r"/event/([\w-]{36})/change/", page.html), 'rel="next"' in page.html

    assert listed(category="rating", since=today, until=today) == (ids[:0:-1], True)
    assert listed(q='"needle"', p=2) == (ids[:1], False)
    assert listed(until="2001-01-01") == listed(since="9999-12-31") == ([], False)


def test_a_busier_thread_costs_no_more_queries(project):
    auditor = Visitor(project.member("ada", "auditor"))

    def ask():
        return project.reviewer.decide(project.agent.file(execution_context={"thread_id": "t"}))

    urls = [request_page(ask()), "/admin/?q=t"]
    ask()
    few = [len(queries_for(auditor, url)) for url in urls]
    for _ in range(4):
        ask()
    assert [len(queries_for(auditor, url)) for url in urls] == few


def test_what_was_changed_behind_the_log_is_flagged(other_project):
    auditor = Visitor(other_project.member("ada", "auditor"))
    request = other_project.reviewer.decide(other_project.agent.file())
    entry = Entry.objects.get(about=request["feedback_id"], type="request.voted")
    assert "Matches its digest" in auditor.open(page_of("log.Entry", entry.id)).text
    stored = Content.objects.get(entry=entry)
    Request.objects.filter(pk=request["id"]).update(title="Something milder")
    Decision.objects.filter(request=request["id"]).update(digest="0" * 64)
    Content.objects.filter(entry=entry).delete()
    try:
        in_order(auditor.open(request_page(request)).text, "no revision has", "Does not match")
        assert "no erasure explains" in auditor.open(page_of("log.Entry", entry.id)).text
    finally:
        stored.save(force_insert=True)
        Request.objects.filter(pk=request["id"]).update(title=request["title"])
        Decision.objects.filter(request=request["id"]).update(digest=request["digest"])


@pytest.fixture
def erased(db):
    scene = Scene("Personal")
    scene.admin.ok("POST", "/erasures", {"thread_id": scene.thread_id})
    scene.admin.ok("POST", "/erasures", {"person": scene.email("kim")})
    return scene


def test_what_was_erased_says_so_and_keeps_who_decided(erased):
    entry = Entry.objects.get(about=erased.request["feedback_id"], type="request.filed")
    events = [erased.request["feedback_id"], erased.event["feedback_id"]]
    saying_so = [
        *(request_page(erased.request), page_of("log.Entry", entry.id)),
        *(page_of("records.Event", pk) for pk in events),
        *(f"/feedback/{pk}/" for pk in events),
        *(
            page_of("reviews.Decision", d.id)
            for d in Decision.objects.filter(request=erased.request["id"])
        ),
        page_of("reviews.Delivery", Request.objects.get(pk=erased.request["id"]).delivery.id),
    ]
    lists = ["/feedback/", *(admin.list_url for admin in ADMINS if admin.rank < 10)]
    for url in (*saying_so, *lists):
        page = erased.auditor.open(url)
        assert_is_text(page)
        assert url in lists or "Its content was erased" in page.text, url
        for gone in ("Refund Personal", erased.thread_id, erased.email("kim"), "not match"):
            assert gone not in page.text, url
    text = erased.auditor.open(saying_so[0]).text
    in_order(text, "erased.invalid approved with edits", f"{erased.email('lee')} approved")
    assert "This thread was erased" in erased.auditor.open(f"/threads/{erased.thread_id}/").text
