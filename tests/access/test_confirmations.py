import io
import re

import pytest
from django.core.management import CommandError, call_command

from feedback.access.actions.members import deactivate_member
from feedback.access.models import Member

MEMBERS = "/settings/members/"


def role_of(member):
    return Member.objects.get(pk=member.pk).role


def test_adding_a_member_again_changes_their_role_only_on_a_second_press(project, boss):
    kim = project.member("kim", "admin")
    asked = boss.submit(boss.open(MEMBERS), "Add", email=kim.email.upper())
    assert "would go from admin to reviewer" in asked.text
    assert role_of(kim) == "admin"
    boss.submit(asked, "Make reviewer")
    assert role_of(kim) == "reviewer"


def test_going_back_shows_the_form_as_it_was_typed(project, boss):
    kim = project.member("kim", "admin")
    asked = boss.submit(boss.open(MEMBERS), "Add", email=kim.email, role="auditor")
    back = boss.submit(asked, "Go back")
    assert re.search(f'type="email" name="email" value="{kim.email}"', back.html)
    assert 'value="auditor" selected' in back.html
    assert role_of(kim) == "admin"


def test_an_answer_holds_only_for_what_was_shown(project, boss):
    kim, lee = project.member("kim", "auditor"), project.member("lee", "auditor")
    asked = boss.submit(boss.open(MEMBERS), "Add", email=kim.email)
    boss.submit(asked, "Make reviewer", email=lee.email)
    project.member("kim", "admin")
    again = boss.submit(asked, "Make reviewer")
    assert "changed since you were asked" in again.text
    assert "from admin to reviewer" in again.text
    assert (role_of(kim), role_of(lee)) == ("admin", "auditor")


def test_the_role_menu_asks_only_if_its_row_is_out_of_date(project, boss):
    kim = project.member("a-kim")
    page = boss.submit(boss.open(MEMBERS), "Make auditor")
    assert role_of(kim) == "auditor"
    project.member("a-kim", "admin")
    assert "from admin to reviewer" in boss.submit(page, "Make reviewer").text
    deactivate_member(kim.id, actor=project.operator)
    assert f"Bring {kim.email} back?" in boss.submit(page, "Make reviewer").text
    assert not Member.objects.get(pk=kim.pk).is_active


def test_adduser_takes_rights_away_only_when_told_to(project):
    kim = project.member("kim", "admin")

    def adduser(*flags, email=kim.email):
        call_command("adduser", email, "--project", project.row.slug, *flags, stdout=io.StringIO())

    with pytest.raises(CommandError, match="--demote"):
        adduser("--role", "reviewer", "--token")
    adduser("--slack-id", "U012AB3CD")
    assert role_of(kim) == "admin"
    adduser("--role", "reviewer", "--demote")
    assert role_of(kim) == "reviewer"
    with pytest.raises(CommandError, match="Give them a --role"):
        adduser(email=project.email("new"))
