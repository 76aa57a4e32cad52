"""An id of any kind, in any box, leads to its page."""

from reviews.models import Revision
from tests.reviews.console.scenes import PausedThread
from tests.search.boxes import in_api
from tests.support.record import submit


def boxes(visitor, term):
    return visitor.open("/", q=term), visitor.open("/feedback/", text=term)


def test_an_id_that_the_desk_gave_opens_its_page(project, ada):
    request = project.reviewer.decide(PausedThread(project.agent).request)
    revision = Revision.objects.get(request=request["id"]).id
    (signal,) = project.agent.ok("GET", "/signals")["items"]
    event_id = submit(project)["feedback_id"]
    parts = (request["id"].upper(), request["decisions"][0]["id"], request["delivery"]["id"])
    pages = dict.fromkeys((*parts, revision), f"/requests/{request['id']}/")
    pages[event_id] = f"/feedback/{event_id}/"
    pages[signal["id"]] = f"/feedback/{request['feedback_id']}/"
    for term, url in pages.items():
        for page in boxes(ada, f" {term} "):
            assert (page.status, page.url.partition("?")[0]) == (200, url)
        assert "Nothing has that id" not in ada.open("/admin/", q=term).text


def test_an_agents_own_id_is_offered_beside_the_list(project, ada):
    names = ("run", "checkpoint", "task", "message", "tool_call", "generation", "interrupt")
    context = {f"{name}_id": f"the {name}" for name in names}
    own = {"subject_id": "cus 1", "correlation_id": "cor 1", "idempotency_key": "key 1"}
    event_id = submit(project, execution_context=context | {"thread_id": "t1"}, **own)[
        "feedback_id"
    ]
    submit(project)
    scope = f"?project={project.row.slug}"
    pages = dict.fromkeys((context | own).values(), f"/feedback/{event_id}/{scope}")
    pages |= {"t1": f"/threads/t1/{scope}", "r1": f"/feedback/{scope}&target_id=r1"}
    for term, url in pages.items():
        assert url in ada.open("/", q=term).links, term
    assert pages["t1"] in ada.open("/feedback/", text="t1").links
    for url in ("/admin/", "/admin/records/event/"):
        assert f"/event/{event_id}/change/" in ada.open(url, q="the tool_call").html
    assert in_api(project.agent, message_id="the message") == [event_id]
    assert in_api(project.agent, message_id="the task") == []


def test_a_thread_does_not_hide_the_feedback_on_an_order_of_the_same_name(project, ada):
    submit(project, target={"type": "thread", "id": "A-1043"})
    scope = f"?project={project.row.slug}"
    assert "with this target" not in ada.open("/", q="A-1043").text
    submit(project, target={"type": "order", "id": "A-1043"})
    for page in boxes(ada, "A-1043"):
        assert f"/threads/A-1043/{scope}" in page.links
        assert f"/feedback/{scope}&target_id=A-1043" in page.links


def test_an_id_may_be_pasted_with_its_quotes(project, ada):
    event_id = submit(project, execution_context={"thread_id": "t1"})["feedback_id"]
    for page in boxes(ada, f'"{event_id}"'):
        assert page.url.partition("?")[0] == f"/feedback/{event_id}/"
    for page in boxes(ada, "'t1'"):
        assert f"/threads/t1/?project={project.row.slug}" in page.links
    for url in ("/admin/", "/admin/records/event/"):
        assert f"/event/{event_id}/change/" in ada.open(url, q=f'"{event_id}"').html
