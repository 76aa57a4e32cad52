from tests.routing.support import route
from tests.support.visitors import Visitor

NEW, LIST = "/settings/routes/new/", "/settings/routes/"


def test_an_admin_adds_changes_and_removes_a_route(project, admin):
    assert "None yet" in admin.open(LIST).text
    fields = {"sources": "tool, <i>", "handlers": "review\r\n\r\nresolve:Known", "is_enabled": "on"}
    page = admin.post(NEW, name="new", priorities=["high"], **fields)
    assert (
        "When the source is tool or <i> and the priority is high, run review and resolve:Known."
        in page.text
    )
    assert "<i>" not in page.html

    address = "/settings/routes/named/new/"
    assert "review\nresolve:Known" in admin.open(address).html
    assert "Disabled" in admin.post(address, handlers="resolve").text
    assert "None yet" in admin.post(f"{address}remove/").text
    assert admin.open(address).status == 404


def test_a_refused_form_says_why_and_keeps_what_was_typed(project, admin):
    route(project, "resolve", name="taken")
    page = admin.post(NEW, name="mine", handlers="reslove", topics="feedback.nope", sources="tool")
    assert "This names no handler: reslove. There are: email, resolve" in page.text
    assert "This matches no topic" in page.text
    assert 'value="tool"' in page.html
    assert "name of another" in admin.post(NEW, name="taken", handlers="review").text
    assert project.admin.ok("GET", "/routes/taken")["handlers"] == ["resolve"]


def test_auditors_only_read_and_others_see_nothing(project, other_project):
    route(project, "resolve")
    address, auditor = "/settings/routes/named/all/", Visitor(project.member("aud", "auditor"))
    assert "Save the route" not in auditor.open(address).buttons
    posts = [
        auditor.post(url, name="x", handlers="review")
        for url in (NEW, address, f"{address}remove/")
    ]
    assert [page.status for page in posts] == [403] * 3
    assert Visitor(project.member("rev")).open(LIST).status == 403
    assert Visitor(other_project.member("admin", "admin")).open(address).status == 404
