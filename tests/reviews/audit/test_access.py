import pytest

from feedback.access.actions.members import add_member, deactivate_member
from feedback.domain.actors import Role
from tests.reviews.audit.scene import ADMINS
from tests.support.record import submit
from tests.support.visitors import Visitor

PAGES = ["/admin/", "/admin/evidence/", "/admin/autocomplete/", *(a.list_url for a in ADMINS)]
EVENTS = "/admin/records/event/"


def test_strangers_sign_in_at_the_console_and_reviewers_are_refused(project):
    reviewer, stranger = Visitor(project.member("kim")), Visitor()
    for path in PAGES:
        assert stranger.client.get(path).url == f"/sign-in/?next={path}"
        assert reviewer.client.get(path).status_code == 403
    assert stranger.client.get("/admin/login/").url == "/sign-in/?next=/admin/"
    assert not [link for link in reviewer.open("/").links if "/admin/" in link]


@pytest.mark.parametrize("role", ["auditor", "admin"])
def test_the_role_opens_the_door_until_it_is_taken_away(project, role):
    project.member("other", "admin")
    visitor = Visitor(project.member("ada", role))
    (link,) = (link for link in visitor.open("/").links if "/admin/" in link)
    assert "Feedback Desk Audit" in visitor.open(link).text
    deactivate_member(visitor.member.id, actor=project.operator)
    assert visitor.open(link).status == 403


def test_the_role_counts_project_by_project(project, other_project):
    visitor = Visitor(project.member("ada", "auditor"))
    ours, theirs = (submit(p, thread_id="same")["feedback_id"] for p in (project, other_project))

    def found(path, **query):
        page = visitor.open(path, **query)
        return [each for each in (ours, theirs) if each in page.html]

    add_member(visitor.member.email, role=Role.REVIEWER, actor=other_project.operator)
    assert found(EVENTS) == found("/admin/", q="same") == [ours]
    assert (
        visitor.open("/admin/evidence/", project=other_project.row.slug, thread="same").status
        == 404
    )
    add_member(visitor.member.email, role=Role.AUDITOR, actor=other_project.operator)
    assert found(EVENTS) == found("/admin/", q="same") == [ours, theirs]
    assert found(EVENTS, project=other_project.row.slug) == [theirs]
    assert "project: is required" in visitor.open("/admin/evidence/", thread="same").text


def test_autocomplete_is_scoped_too(ours, theirs):
    query = {"app_label": "access", "model_name": "key", "field_name": "member", "term": "kim@"}
    found = ours.auditor.client.get("/admin/autocomplete/", query).json()["results"]
    assert [each["text"] for each in found] == [ours.email("kim")]
    accounts = query | {"model_name": "member", "field_name": "user"}
    assert ours.auditor.client.get("/admin/autocomplete/", accounts).status_code == 403


@pytest.mark.parametrize("path", ["password_change/", "r/1/1/", "auth/group/", "access/user/"])
def test_what_a_stock_admin_also_has_is_not_there(ours, path):
    assert ours.auditor.open(f"/admin/{path}").status == 404


@pytest.mark.parametrize(
    ("path", "name", "value"),
    [
        ("/admin/access/key/", "secret_hash__startswith", "a"),
        ("/admin/access/member/", "user__password__gt", "a"),
        ("/admin/log/entry/", "about", "no id"),
        (EVENTS, "p", "0"),
        (EVENTS, "p", "9" * 30),
        ("/admin/", "q", "a\0b"),
    ],
)
def test_a_parameter_that_is_not_offered_or_makes_no_sense_is_named(ours, path, name, value):
    page = ours.auditor.open(path, **{name: value})
    assert page.status == 422
    assert f"{name}: " in page.text


def test_a_day_that_is_none_is_named_as_its_field_is(ours):
    page = ours.auditor.open(EVENTS, since="May")
    assert (page.status, "The first day must be a date" in page.text) == (422, True)


@pytest.mark.parametrize("pk", ["nonsense", "%00", "_00", "1/2"])
def test_an_id_that_is_none_is_not_found(ours, pk):
    assert ours.auditor.open(f"{EVENTS}{pk}/change/").status == 404
