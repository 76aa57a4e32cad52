"""What an erasure must leave working: other customers, later questions, and the next erasure."""

import pytest

from feedback.provenance.models import Conversation
from feedback.records.erasure.retention import apply_retention
from tests.provenance.samples import SampleRun
from tests.records.erasure.scenes import erase, new_word
from tests.records.erasure.test_retention import DAY, days_pass  # noqa: F401
from tests.routing.support import route
from tests.routing.test_built_in import settle
from tests.support.samples import approval, event
from tests.support.stored import tables_holding
from tests.support.visitors import Visitor

pytestmark = pytest.mark.lengthy


def submit(project, **fields):
    return project.agent.ok("POST", "/feedback", event(**fields))


def report(project, *pauses, **seen):
    thread = {"graph": "g", "thread_id": "t"}
    token = project.agent.ok("POST", "/threads/lease", thread)["token"]
    body = thread | {"token": token, "pauses": list(pauses), **seen}
    return project.agent.ok("POST", "/threads/report", body)["requests"]


def pause(subject, **fields):
    asked = {"title": "Pay?", "prompt": approval(), "interrupt_id": "i", "fingerprint": "f"}
    return asked | {"subject_id": subject, **fields}


@pytest.mark.parametrize("by", ["feedback_id", "subject_id", "age"])
def test_a_review_of_a_comment_does_not_make_the_run_the_commenters(project, days_pass, by):  # noqa: F811
    run, step, name = SampleRun(), new_word(), new_word()
    run.store(project.agent, run.record("tool", tool_name=step))
    run.file(project.agent, subject_id="bo")
    failure = submit(project, source="tool", execution_context=run.context)
    route(project, "review")
    said = {"payload": {"text": name}, "execution_context": run.context}
    comment = submit(project, subject_id="ann", **said)
    settle(project)

    if by == "age":
        project.agent.ok("POST", f"/feedback/{comment['feedback_id']}/cancel")
        project.admin.ok("PUT", "/retention", {"erase_after": DAY})
        days_pass(2)
        apply_retention(project.id)
    else:
        erase(project, **{by: comment[by]})

    assert tables_holding(name) == set()
    assert step in run.read(project.agent).text
    assert not project.agent.ok("GET", f"/feedback/{failure['feedback_id']}")["erased_at"]


@pytest.mark.parametrize("by", ["feedback_id", "thread_id"])
def test_the_preview_counts_the_review_that_goes_with_an_event(project, by):
    route(project, "review")
    comment = submit(project, target={"type": "thread", "id": "t"}) | {"thread_id": "t"}
    settle(project)
    admin = Visitor(project.member("admin", "admin"))
    preview = admin.post("/settings/erasure/", kind=by, which=comment[by]).text
    assert "Erase 2 events, with 1 request" in preview
    assert "1 open request, to be cancelled" in preview
    assert erase(project, **{by: comment[by]})["events"] == 2


def test_the_review_of_an_event_that_stays_stays_open(project):
    run = SampleRun().store(project.agent)
    run.file(project.agent, subject_id="bo")
    submit(project, subject_id="ann", execution_context={"thread_id": "t"})
    route(project, "review")
    submit(project, target={"type": "run", "id": run.id}, execution_context={"thread_id": "t"})
    settle(project)
    assert erase(project, subject_id="ann")["events"] == 1


@pytest.mark.parametrize("by", ["subject_id", "age"])
def test_held_messages_stay_behind_another_subjects_undelivered_answer(project, days_pass, by):  # noqa: F811
    (old,) = report(project, pause("ann", interrupt_id="earlier"))
    project.agent.ok("POST", f"/requests/{old['id']}/cancel")
    held = new_word()
    (his,) = report(project, pause("bo"), held_messages=[{"role": "user", "text": held}])
    project.reviewer.decide(his)

    if by == "age":
        project.admin.ok("PUT", "/retention", {"erase_after": DAY})
        days_pass(2)
        assert apply_retention(project.id) == 1
    else:
        erase(project, subject_id="ann")

    assert tables_holding(held) == {"reviews_thread"}


@pytest.mark.parametrize("named_by", ["request", "report"])
def test_a_subject_is_still_followed_after_age_took_what_named_them(project, days_pass, named_by):  # noqa: F811
    ann, name = new_word(), new_word()
    project.admin.ok("PUT", "/retention", {"erase_after": DAY})
    if named_by == "request":
        asked = project.agent.file(subject_id=ann, execution_context={"thread_id": "t"})
        project.reviewer.decide(asked)
    else:
        report(project, subject_id=ann)
    submit(project, source="tool", payload={"error": name}, execution_context={"thread_id": "t"})
    days_pass(2)
    apply_retention(project.id)

    assert erase(project, subject_id=ann)["events"] == 1

    assert tables_holding(name) | tables_holding(ann) == set()


def test_age_takes_a_subjects_id_with_the_last_event_that_needs_it(project, days_pass):  # noqa: F811
    ann, place = new_word(), {"execution_context": {"thread_id": "t"}}
    project.admin.ok("PUT", "/retention", {"erase_after": DAY})
    project.reviewer.decide(project.agent.file(subject_id=ann, **place))
    failure = submit(project, source="tool", **place)
    submit(project, subject_id="bo", **place)
    days_pass(2)
    apply_retention(project.id)
    project.agent.ok("POST", f"/feedback/{failure['feedback_id']}/cancel")
    days_pass(2)
    apply_retention(project.id)
    assert tables_holding(ann) == set()


@pytest.mark.parametrize("checkpoints", [(None, None), ("c1", "c2")])
@pytest.mark.parametrize("has_ended", [True, False])
def test_an_agent_with_one_interrupt_id_can_ask_the_same_again(project, has_ended, checkpoints):
    first, later = ({"checkpoint_id": each} for each in checkpoints)
    report(project, pause("ann"), **first)
    if has_ended:
        report(project)
    erase(project, subject_id="ann")
    if not has_ended:
        assert report(project, pause("ann"), **first) == []
        assert report(project, pause("ann"), **later) == []
        report(project)

    (request,) = report(project, pause("ann"), **later)

    assert request["state"] == "pending"
    report(project)
    erase(project, subject_id="ann")
    if first["checkpoint_id"]:
        assert report(project, pause("ann"), **first) == []


@pytest.mark.parametrize("by", ["subject_id", "feedback_id"])
def test_an_erased_message_stays_out_of_the_next_question_of_its_turn(project, by):
    name = new_word()
    said = {"messages": [{"role": "user", "text": name}]}
    (first,) = report(project, pause("ann", **said))
    erase(project, **{by: first[by]})

    assert report(project, pause("ann", interrupt_id="second", **said))

    assert tables_holding(name) == set()
    report(project, pause("ann", interrupt_id="anew", **said), has_new_message=True)
    (later,) = report(project, pause("ann", interrupt_id="later", **said))
    assert Conversation.objects.get(event=later["feedback_id"]).messages == said["messages"]
