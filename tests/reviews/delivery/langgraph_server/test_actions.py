"""Adding, changing and removing servers, through the API and the console."""

import pytest
from django.db import connection
from django.test import Client

from feedback.log.replay import story
from feedback.log.verify import Tampered, verify
from reviews.delivery.langgraph_server.models import Server, key_of
from tests.reviews.delivery.langgraph_server.stored import Stored
from tests.support.problems import problem

pytestmark = pytest.mark.usefixtures("names", "loopback_allowed")

URL, OTHER_URL, KEY = "http://127.0.0.1:2024", "http://127.0.0.1:2025", "plain-words-of-a-key"


def row(project):
    return Server.objects.get(project=project.id)


def everything_stored():
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(f'SELECT * FROM "{table}"')
            yield from map(repr, cursor.fetchall())


def signed_in(project, role):
    client = Client()
    client.force_login(project.member(f"signed-in-{role}", role).user)
    return client


def test_a_key_is_stored_encrypted_and_never_shown(project):
    saved = project.admin.ok("PUT", "/servers/main", {"url": f"{URL}/", "key": KEY})

    shown = {"name": "main", "url": URL, "has_key": True, "graph": "server:main"}
    assert saved == shown | {"scanned_at": None, "problem": None}
    assert project.admin.ok("GET", "/servers")["items"] == [saved]
    assert key_of(row(project)) == KEY
    assert not any(KEY in stored for stored in everything_stored())


def test_adding_changing_and_removing_are_logged_and_a_repeat_is_not(project):
    for body in ({"url": URL, "key": KEY}, {"url": URL}, {"url": OTHER_URL, "key": KEY}):
        project.admin.ok("PUT", "/servers/main", body)
    project.admin.ok("DELETE", "/servers/main")

    assert [(change.type, change.data["url"]) for change in story(row(project).id)] == [
        ("server.added", URL),
        ("server.changed", OTHER_URL),
        ("server.removed", OTHER_URL),
    ]
    assert row(project).sealed_key is None
    assert project.admin.ok("GET", "/servers")["items"] == []
    assert project.admin.ok("PUT", "/servers/main", {"url": URL})["has_key"] is False


def test_an_address_changed_behind_the_log_is_detected_and_gets_no_key(other_project, canned):
    stored, elsewhere = Stored(other_project, URL, key=KEY), canned()

    Server.objects.filter(pk=stored.id).update(url=elsewhere.url)

    with pytest.raises(Tampered, match="`url`"):
        verify(other_project.row)
    assert "cannot be decrypted" in stored.scan()
    assert elsewhere.calls == []
    Server.objects.filter(pk=stored.id).update(url=URL)


def test_a_stored_key_does_not_follow_a_new_address(project):
    project.admin.ok("PUT", "/servers/main", {"url": URL, "key": KEY})

    response = project.admin.put("/servers/main", json={"url": OTHER_URL})

    assert "must be given again" in problem(response, 422)["detail"]
    assert not project.admin.ok("PUT", "/servers/main", {"url": OTHER_URL, "key": None})["has_key"]


def test_after_the_secret_has_changed_the_key_is_asked_for_again(project, settings, canned):
    stored = Stored(project, canned().url, key=KEY)

    settings.SECRET_KEY = "another"

    assert "enter the key again" in stored.scan()


@pytest.mark.parametrize(
    ("name", "body", "cause"),
    [
        ("a b", {"url": URL}, "name: must be up to 64"),
        ("main", {}, "url: is required"),
        ("main", {"url": "ftp://127.0.0.1"}, "url: must be an http"),
        ("main", {"url": "http://"}, "url: must be an http"),
        ("main", {"url": "http://[::1"}, "url: must be an http"),
        ("main", {"url": "http://xn--/"}, "url: must be an http"),
        ("main", {"url": "http://127.0.0.1:99999"}, "url: must have a port"),
        ("main", {"url": f"http://me:{KEY}@127.0.0.1"}, "url: must hold no user"),
        ("main", {"url": f"{URL}?key={KEY}"}, "url: must hold no user"),
        ("main", {"url": "https://nowhere.example"}, "cannot be resolved"),
        ("main", {"url": URL, "key": f"{KEY}\nHost: x"}, "key: must be up to"),
        ("main", {"url": URL, "key": ""}, "key: must be up to"),
        ("main", {"url": URL, "token": KEY}, "token: is not a known field"),
    ],
)
def test_bad_input_is_refused_by_name_and_not_echoed(project, name, body, cause):
    response = project.admin.put(f"/servers/{name}", json=body)

    assert cause in problem(response, 422)["detail"]
    assert KEY not in response.text


def test_only_admins_change_servers_and_auditors_also_list_them(project):
    Stored(project, URL)
    auditor = project.person("auditor", "auditor")

    for caller in (project.agent, project.reviewer, auditor):
        problem(caller.put("/servers/main", json={"url": URL}), 403)
        problem(caller.delete("/servers/main"), 403)
        assert caller.get("/servers").status_code == (200 if caller is auditor else 403)


def test_another_project_sees_nothing_of_a_server(project, other_project):
    Stored(project, URL)

    assert other_project.admin.ok("GET", "/servers")["items"] == []
    problem(other_project.admin.delete("/servers/main"), 404)
    assert URL not in signed_in(other_project, "admin").get("/graphs/").text


def test_an_admin_adds_and_removes_a_server_on_the_graphs_page(project):
    admin = signed_in(project, "admin")
    assert 'action="/graphs/servers/' in admin.get("/graphs/").text

    page = admin.post("/graphs/servers/", {"name": "main", "url": URL, "key": KEY}, follow=True)

    assert URL in page.text
    assert KEY not in page.text
    assert admin.post("/graphs/servers/main/", {"url": URL, "key": ""}).status_code == 302
    assert key_of(row(project)) == KEY
    assert "has no servers" in admin.post("/graphs/servers/main/remove/", follow=True).text


def test_the_form_says_what_is_wrong_and_does_not_send_the_key_back(project, names):
    names["db.example"] = ["10.0.0.5"]
    fields = {"name": "main", "url": "https://db.example", "key": KEY}

    page = signed_in(project, "admin").post("/graphs/servers/", fields)

    assert "FEEDBACK_PRIVATE_HOSTS" in page.text
    assert KEY not in page.text


def test_a_reviewer_sees_a_failing_server_and_cannot_change_it(project, canned):
    Stored(project, canned(status=401).url, key=KEY).scan()
    reviewer = signed_in(project, "reviewer")

    page = reviewer.get("/graphs/").text

    assert "refuses the key (401)" in page
    assert "/graphs/servers/" not in page
    assert reviewer.post("/graphs/servers/", {"name": "a", "url": URL}).status_code == 403
    assert reviewer.post("/graphs/servers/main/remove/").status_code == 403
