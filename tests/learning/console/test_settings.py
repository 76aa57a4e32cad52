"""Settings → Learning."""

from feedback.learning.models import Definition
from tests.learning.samples import rule, send, signal
from tests.support.problems import log_length
from tests.support.visitors import Visitor

HOME = "/settings/learning/"
RULE = {
    "name": "again",
    "action": "regenerate",
    "threshold": "2",
    "scope": "task",
    "priority": "0",
    "window": "1.5",
    "unit": "3600",
    "result_if_met": "blacklist",
    "active": "on",
}
ACTION = {
    "name": "rate",
    "polarity": "negative",
    "explicitness": "explicit",
    "inference": "observe",
}


def page_of(project, name):
    return f"{HOME}{Definition.objects.get(project=project.id, name=name).id}/"


def test_a_signal_rule_is_made_changed_and_removed(project, admin):
    page = admin.post(f"{HOME}rule/", **RULE)
    assert (
        "At 2 signals with action regenerate of one producer and task type within 90 min"
        in page.text
    )
    assert [send(project, "regenerate")["inference"] for _ in "ab"] == ["observe", "blacklist"]
    url = page_of(project, "again")
    assert 'name="window" value="90"' in admin.open(url).html
    admin.post(url, **RULE | {"name": "ignored", "active": "", "task_type_prefix": "mail."})
    stored = project.admin.ok("GET", "/rules/again")
    assert (stored["active"], stored["applies_when"]["task_type_prefix"]) == (False, "mail.")
    assert "is removed" in admin.post(f"{url}remove/").text
    assert project.admin.ok("GET", "/rules")["items"] == []
    assert admin.open(url).status == 404


def test_actions_and_artifact_types_govern_what_is_captured(project, admin):
    admin.post(f"{HOME}action/", **ACTION, payload_schema='{"required": ["stars"]}')
    admin.post(f"{HOME}type/", name="email", description="<script>")
    page = admin.post(f"{HOME}unknown-types/", unknown="refuse")
    assert "<script>" in page.text
    assert "<script>" not in page.html
    assert '"required": [' in admin.open(page_of(project, "rate")).text
    assert send(project, "rate", payload={"stars": 1})["polarity"] == "negative"
    for refused in (signal("rate"), signal(artifact_type="poem")):
        assert project.agent.post("/signals", json=refused).status_code == 422
    admin.post(f"{HOME}unknown-types/", unknown="accept")
    send(project, artifact_type="poem")


def test_a_rule_keeps_an_action_that_has_been_removed(project, admin):
    admin.post(f"{HOME}action/", **ACTION)
    rule(project, applies_when={"action": "rate"})
    admin.post(f"{page_of(project, 'rate')}remove/")
    assert '<option value="rate" selected>' in admin.open(page_of(project, "r")).html


def test_the_watch_list_and_each_phrase_list_change_apart(project, admin):
    greetings = f"{HOME}phrases/greetings/"
    admin.post(f"{HOME}watch-list/", phrases="circle back\r\n\r\n circle back \r\nsynergy")
    assert "greetings · replaced" in admin.post(greetings, phrases="moin\r\nservus").text
    payload = {"original": "Moin! No synergy here.", "corrected": "Servus! Nothing here."}
    assert "change_greeting" in send(project, "edit", payload=payload)["edit_labels"]
    assert "1 edits: synergy" in admin.open("/insights/").text
    admin.post(greetings, phrases="moin", restore="")
    stored = project.admin.ok("GET", "/learning-settings")
    assert (stored["watch_list"], stored["phrase_lists"]) == (["circle back", "synergy"], {})
    assert admin.open(f"{HOME}phrases/unknown/").status == 404


def test_what_is_refused_is_explained_and_kept_in_the_form(project, admin):
    rule(project, "taken")
    length = log_length(project)
    for path, data, field, said in [
        ("rule/", RULE | {"name": "taken"}, "name", "another signal rule"),
        ("rule/", RULE | {"window": "-4"}, "window", "greater than"),
        ("rule/", RULE | {"window": "1e308"}, "window", "This must"),
        ("rule/", RULE | {"action": "shrug"}, "action", "must be one of"),
        ("rule/", RULE | {"producer": "x" * 300}, "producer", "at most 255"),
        ("action/", ACTION | {"name": "approve"}, "name", "built-in"),
        ("action/", ACTION | {"inference": "whitelist"}, "inference", "for a negative action"),
        ("action/", ACTION | {"payload_schema": "{oops"}, "payload_schema", "not JSON"),
        ("action/", ACTION | {"payload_schema": '{"type": 1}'}, "payload_schema", "This"),
        ("action/", ACTION | {"payload_schema": '{"minimum": NaN}'}, "payload_schema", "This"),
        ("type/", {"name": "a\0"}, "name", "Null characters"),
        ("watch-list/", {"phrases": "fine\n?!"}, "phrases", "“?!” must hold a word"),
        ("watch-list/", {"phrases": "\n".join(map(str, range(101)))}, "phrases", "100"),
        ("phrases/thanks/", {"phrases": "word " * 13}, "phrases", "the phrase"),
    ]:
        page = admin.post(HOME + path, **data)
        assert page.status == 422, data
        assert said in page.html.partition(f'id="id_{field}_error"')[2].partition("</p>")[0], data
    assert "word word" in page.html.partition("<textarea")[2].partition("</textarea>")[0]
    assert log_length(project) == length


def test_auditors_only_read_reviewers_do_not_and_strangers_find_nothing(
    project, other_project, kim
):
    rule(project)
    auditor = Visitor(project.member("auditor", "auditor"))
    stranger = Visitor(other_project.member("admin", "admin"))
    own, length = page_of(project, "r"), log_length(project)
    pages = [own, f"{HOME}watch-list/", f"{HOME}phrases/thanks/"]
    for url in (HOME, *pages):
        page = auditor.open(url)
        assert page.status == 200
        assert not [b for b in page.buttons if b.startswith(("Save", "Remove", "Refuse"))]
        assert kim.open(url).status == 403
    for url in (*pages, f"{own}remove/", f"{HOME}rule/", f"{HOME}unknown-types/"):
        assert auditor.post(url, **RULE, phrases="x", unknown="refuse").status == 403
    assert {stranger.open(own).status, stranger.post(f"{own}remove/").status} == {404}
    assert log_length(project) == length
