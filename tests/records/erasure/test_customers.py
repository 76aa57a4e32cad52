"""An erasure reaches a customer and nobody else, and lasts. The graphs are real."""

import pytest

from feedback.client.errors import Misconfigured
from feedback.client.langgraph import supervise
from reviews.models import File
from tests.agents.common import on_thread
from tests.agents.graphs import asks, chain
from tests.provenance.samples import why
from tests.records.erasure.agents import Support
from tests.records.erasure.scenes import erase, new_word
from tests.reviews.audit.test_evidence import export, today
from tests.search.boxes import in_api, in_inbox
from tests.support.samples import event
from tests.support.stored import tables_holding
from tests.support.visitors import Visitor
from tests.transfer.files import exported

pytestmark = pytest.mark.lengthy


@pytest.fixture
def support(desk, runtime):
    return Support(desk, runtime)


@pytest.fixture
def admin(project):
    return Visitor(project.member("admin", "admin"))


def traces_of(word):
    files = (bytes(each) for each in File.objects.values_list("content", flat=True))
    return tables_holding(word) | {"a file" for each in files if word.encode() in each}


@pytest.mark.parametrize("named_by", ["ask_approval", "supervise", "metadata", "handler"])
def test_however_a_subject_is_named_their_whole_thread_goes(project, desk, runtime, named_by):
    support, ann, name = Support(desk, runtime, named_by=named_by), new_word(), new_word()
    support.hears(ann, f"{name}?", ann)
    desk.approve(support.hears(ann, name, ann))
    support.settles()
    assert {"records_event", "provenance_record", "a file"} <= traces_of(name)

    assert erase(project, subject_id=ann)["events"] == 3

    assert traces_of(name) | traces_of(ann) == set()


def test_a_name_leaves_search_insights_the_export_and_evidence(project, desk, support, admin):
    ann, bo = new_word(), new_word()
    for name in (bo, ann):
        desk.approve(support.hears(name, name, "t"))
        support.settles()

    def where(name):
        is_in = {
            "search": in_api(project.admin, name),
            "inbox search": in_inbox(admin, name, view="decided"),
            "insights": name in admin.open("/insights/failures/").html,
            "export": name.encode() in exported(project),
            "csv": name.encode() in exported(project, "csv"),
            "thread's evidence": name in str(export(admin, thread="t")),
            "day's evidence": name in str(export(admin, **today())),
        }
        return {place: bool(found) for place, found in is_in.items()}

    everywhere = dict.fromkeys(before := where(ann), True)
    assert before == everywhere

    erase(project, subject_id=ann)

    assert (where(ann), where(bo)) == (dict.fromkeys(everywhere, False), everywhere)


def test_supervise_names_the_subject_of_a_thread_that_never_asked(project, desk, runtime):
    ann, name = new_word(), new_word()
    Support(desk, runtime, named_by="supervise").hears(ann, f"{name}?", ann)
    assert erase(project, subject_id=ann)["events"] == 1
    assert traces_of(name) | traces_of(ann) == set()


def test_a_subject_that_cannot_be_read_files_no_question_without_one(desk):
    with pytest.raises(Misconfigured, match="takes a function"):
        supervise(chain(ask=asks("Pay?")), name="g", subject_id="cus_1")
    agent = supervise(chain(ask=asks("Pay?")), name="g", subject_id=lambda state: state["who"])
    with pytest.raises(Misconfigured, match="`subject_id` raised KeyError"):
        agent.invoke({"notes": []}, on_thread("t"))
    assert desk.pending() == []


@pytest.mark.parametrize("by", ["feedback_id", "subject_id"])
def test_erasing_a_comment_leaves_another_customers_refund(project, desk, support, kim, by):
    refund, name = support.hears("bo", "Bo", "t"), new_word()
    support.hears("bo", "Are you there?", "t")
    run = {"type": "run", "id": refund.provenance.run_id}
    said = event(target=run, payload={"text": name}, execution_context={"thread_id": "t"})
    comment = project.agent.ok("POST", "/feedback", said | {"subject_id": "ann"})
    before = why(kim, refund)
    assert "Order of Bo" in before

    assert erase(project, **{by: comment[by]})["events"] == 1

    assert traces_of(name) == set()
    assert why(kim, refund) == before
    assert len(desk.held_messages(refund)) == 1
    desk.approve(refund)
    assert support.paid == ["Bo"]


def test_a_shared_thread_is_divided_and_its_pages_say_so(project, desk, runtime, kim, admin):
    support, name = Support(desk, runtime), new_word()
    desk.approve(first := support.hears("bo", "Bo", "t"))
    desk.approve(support.hears("ann", name, "t"))
    last = support.hears("bo", "Bob", "t")
    before = why(kim, first)

    preview = admin.post("/settings/erasure/", kind="subject_id", which="ann").text
    for said in (
        "Erase 2 events, with 1 request",
        "2 recorded runs",
        "1 attached file",
        "What stays",
    ):
        assert said in preview
    assert "repeated in 1 other request" in preview
    erase(project, subject_id="ann")

    assert traces_of(name) == set()
    assert [desk.read(each) for each in last.attachments] == [b"Receipt of Bob", b"Receipt of Bo"]
    assert why(kim, first) == before
    assert all(said in why(kim, last) for said in ("Order of Bob", "bo Bo ", "Erased", "bo Bob"))
    assert [each.payload["error"] for each in desk.events if not each.erased_at] == [
        "No orders for Bo",
        "No orders for Bob",
    ]
    assert "Part of this thread was erased" in kim.open("/threads/t/").text


@pytest.mark.parametrize("by", ["subject_id", "thread_id"])
def test_a_paused_thread_that_runs_again_brings_nothing_back(project, desk, support, admin, by):
    ann, name = new_word(), new_word()
    support.hears(ann, name, ann)
    support.hears(ann, f"{name} again", ann)
    erase(project, **{by: ann})

    assert support.agent.reconcile(ann) == []
    assert support.runs(None, ann) is None

    assert traces_of(name) | traces_of(ann) == set()
    assert "This thread was erased" in admin.open(f"/threads/{ann}/").text


@pytest.mark.parametrize("by", ["subject_id", "thread_id", "feedback_id"])
def test_a_customer_who_writes_again_is_heard_without_their_past(project, desk, support, kim, by):
    name, held = new_word(), new_word()
    old = support.hears("ann", name, "ann")
    support.hears("ann", held, "ann")
    erase(project, **{by: str(old.feedback_id) if by == "feedback_id" else "ann"})
    left = traces_of(name)

    new = support.hears("ann", "Anew", "ann")

    assert (new.subject_id, new.prompt["args"]) == ("ann", {"to": "Anew"})
    assert [desk.read(each) for each in new.attachments] == [b"Receipt of Anew"]
    assert all(said in why(kim, new) for said in ("ann Anew", "Order of Anew", "was erased on"))
    assert desk.events[-1].payload["error"] == "No orders for Anew"
    desk.approve(new)
    support.settles()
    assert support.paid == ["Anew"]
    assert (traces_of(name), traces_of(held)) == (left, set())


def test_the_very_same_words_are_heard_again(project, desk, support, kim):
    support.hears("ann", "Ann", "t")
    erase(project, subject_id="ann")
    assert "ann Ann" in why(kim, support.hears("ann", "Ann", "t"))


def test_the_same_words_are_heard_on_a_thread_that_the_agent_deleted(project, desk, support, kim):
    support.hears("ann", "Ann", "t")
    erase(project, subject_id="ann")
    support.graph.checkpointer.delete_thread("t")
    new = support.hears("ann", "Ann", "t")
    assert "ann Ann" in why(kim, new)
    assert [desk.read(each) for each in new.attachments] == [b"Receipt of Ann"]


def test_a_pause_that_is_reported_after_its_subject_was_erased_stays_out(project, desk, support):
    ann, name = new_word(), new_word()
    unsupervised = {"messages": [("user", f"{ann} {name}")]}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("tests.records.erasure.agents.decides", lambda *_, **__: lambda state: {})
        support.graph.invoke(unsupervised, on_thread(ann))
    assert erase(project, subject_id=ann)["events"] == 0

    assert support.agent.reconcile(ann) == []

    assert traces_of(name) | traces_of(ann) == set()
    assert support.hears(ann, "Anew", ann).prompt["args"] == {"to": "Anew"}
    assert traces_of(name) == set()
