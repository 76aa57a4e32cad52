import io

import pytest
from django.core.management import CommandError, call_command

from feedback.access.models import Member
from feedback.log.models import Project


def command(*arguments):
    printed = io.StringIO()
    call_command(*arguments, stdout=printed)
    return printed.getvalue()


@pytest.mark.lengthy
@pytest.mark.parametrize(
    ("arguments", "field"),
    [
        (("createkey", "--name", "k", "--scopes", "manage"), "scopes"),
        (("createkey", "--name", "k", "--scopes", ""), "scopes"),
        (("createkey", "--name", " "), "name"),
        (("adduser", "kim", "--role", "admin"), "email"),
        (("adduser", "kim@example.com", "--role", "admin", "--slack-id", "kim"), "slack_id"),
        (("adduser", "kim@example.com", "--role", "admin", "--password-stdin"), "password"),
    ],
)
def test_a_refused_command_names_the_field_and_makes_no_project(db, monkeypatch, arguments, field):
    monkeypatch.setattr("sys.stdin", io.StringIO("short\n"))
    with pytest.raises(CommandError, match=f"^{field}: "):
        command(*arguments, "--project", "never-made")
    assert not Project.objects.filter(slug="never-made").exists()


def test_a_project_needs_a_plain_name(db):
    with pytest.raises(CommandError, match=r"^project: "):
        command("createkey", "--name", "k", "--project", "My Project")


def test_a_new_member_gets_a_link_unless_they_are_given_a_password(project, monkeypatch):
    adduser = ("adduser", project.email("kim"), "--project", project.row.slug, "--role")
    assert "/welcome/" in command(*adduser, "reviewer")
    monkeypatch.setattr("sys.stdin", io.StringIO("correct horse battery\n"))
    assert "/welcome/" not in command(*adduser, "admin", "--password-stdin")
    member = Member.objects.get(project=project.id)
    assert member.role == "admin"
    assert member.user.check_password("correct horse battery")


def test_revokekey_takes_a_prefix_where_a_name_is_shared(project):
    first, second = project.key(), project.key()
    revokekey = ("revokekey", "--project", project.row.slug)
    with pytest.raises(CommandError, match=first.secret[:10]):
        command(*revokekey, "agent")
    command(*revokekey, first.secret[:10])
    assert [key.get("/feedback").status_code for key in (first, second)] == [401, 200]
    with pytest.raises(CommandError, match="no such key"):
        command(*revokekey, first.secret)
