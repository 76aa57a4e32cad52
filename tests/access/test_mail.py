import io
import re
from datetime import timedelta

import pytest
from allauth.socialaccount.models import SocialAccount
from django.core.management import CommandError, call_command
from django.db import connection
from django.db.models import F
from django.db.models.functions import Now
from django.test.utils import CaptureQueriesContext

from feedback.access.accounts import mail
from feedback.access.actions.members import deactivate_member
from feedback.access.models import AskedReset, OneTimeLink
from feedback.work import outbox
from feedback.work.models import Job
from tests.support.receivers import html_of, text_of
from tests.support.seed import PASSWORD
from tests.support.stored import tables_holding
from tests.support.visitors import Visitor

pytestmark = pytest.mark.usefixtures("no_tries_yet")
MEMBERS, RESET, NEW = "/settings/members/", "/sign-in/reset/", "a quite different one"


def work(project):
    mail.queue_resets()
    jobs = Job.objects.filter(project=project.id, state=Job.State.PENDING)
    jobs.update(due_at=Now())
    for job in jobs:
        outbox.run(job.id)


def link_in(text):
    return next(iter(re.findall(r"/welcome/[\w-]+/", text)), None)


def mailed_reset(project, smtp, member):
    Visitor().post(RESET, email=member.email.upper())
    work(project)
    return link_in(text_of(smtp.mails[-1]))


def choose(link, password=NEW):
    return Visitor().post(link, password=password, again=password)


def signs_in(member, password):
    return Visitor().post("/sign-in/", login=member.email, password=password).url == "/"


def printed_reset(member, *flags):
    printed = io.StringIO()
    call_command("resetpassword", member.email, *flags, stdout=printed)
    return link_in(printed.getvalue())


def test_an_invitation_is_mailed_later_and_its_link_is_nowhere_else(project, boss, smtp, caplog):
    page = boss.post(MEMBERS, email=project.email("lee"), role="auditor")
    assert ("on its way" in page.text, link_in(page.html), smtp.mails) == (True, None, [])
    work(project)
    (mail,) = smtp.to("lee")
    link = link_in(text_of(mail))
    assert link_in(html_of(mail)) == link
    assert (tables_holding(link.split("/")[2]), link in caplog.text) == (set(), False)
    assert "invited just now" in boss.open(MEMBERS).text
    assert choose(link).url == "/"


def test_someone_with_a_password_gets_no_link_and_a_new_role_no_mail(project, boss, smtp, kim):
    boss.post(MEMBERS, email=kim.email, role="auditor")
    deactivate_member(kim.id, actor=project.operator)
    boss.post(MEMBERS, email=kim.email, role="reviewer")
    work(project)
    assert [link_in(text_of(mail)) for mail in smtp.mails] == [None]


def test_with_the_server_down_the_page_says_so_and_still_shows_no_link(project, boss, smtp):
    smtp.stop()
    boss.post(MEMBERS, email=project.email("lee"), role="reviewer")
    lee, button = project.member("lee"), f"New link for {project.email('lee')}"
    work(project)
    page = boss.open(MEMBERS)
    assert ("invitation is delayed" in page.text, button in page.buttons) == (True, False)
    assert "feedback-desk adduser" in page.text
    assert link_in(boss.post(f"{MEMBERS}{lee.id}/link/").html) is None
    assert not OneTimeLink.objects.filter(user=lee.user).exists()
    smtp.start()
    work(project)
    assert choose(link_in(text_of(smtp.mails[0]))).url == "/"


def test_a_refusal_is_kept_without_the_servers_words_and_can_be_retried(project, boss, smtp):
    smtp.refusals = ["550 We dislike this link"]
    boss.post(MEMBERS, email=project.email("lee"), role="reviewer")
    work(project)
    assert "was not sent. The mail server answered 550." in boss.open(MEMBERS).text
    assert "dislike" not in Job.objects.get(project=project.id).last_error
    assert "answered 550" in boss.open("/settings/sends/").text
    boss.post(f"{MEMBERS}{project.member('lee').id}/invite/")
    work(project)
    assert choose(link_in(text_of(smtp.mails[0]))).url == "/"


def test_only_an_admin_invites_only_their_own_and_not_endlessly(other_project, boss, smtp, kim):
    path = f"{MEMBERS}{kim.id}/invite/"
    assert Visitor(kim).post(path).status == 403
    assert Visitor(other_project.member("boss", "admin")).post(path).status == 404
    assert ["several times" in boss.post(path).text for _ in range(6)] == [False] * 5 + [True]


def test_a_reset_works_once_and_ends_other_sessions(project, smtp, kim):
    elsewhere, link = Visitor(kim), mailed_reset(project, smtp, kim)
    assert Visitor().open(link).status == 200
    assert signs_in(kim, PASSWORD)
    assert choose(link).url == "/"
    assert choose(link, "yet another one").status == 404
    assert elsewhere.open("/").url.startswith("/sign-in/")
    assert (signs_in(kim, PASSWORD), signs_in(kim, NEW)) == (False, True)


def test_a_link_ends_with_a_newer_one_or_after_an_hour(project, smtp, kim):
    older, newer = (mailed_reset(project, smtp, kim) for _ in range(2))
    assert (Visitor().open(older).status, Visitor().open(newer).status) == (404, 200)
    OneTimeLink.objects.update(expires_at=F("expires_at") - timedelta(hours=1))
    assert choose(newer).status == 404


def test_a_link_ends_when_the_password_changes(kim):
    link = printed_reset(kim)
    Visitor(kim).post("/settings/password/", oldpassword=PASSWORD, password1=NEW, password2=NEW)
    assert choose(link).status == 404


def test_the_page_and_its_work_are_the_same_with_or_without_an_account(project, smtp, kim):
    def ask(email):
        mail.ask_for_reset(f"first-{email}", network="127.0.0.1")
        with CaptureQueriesContext(connection) as queries:
            page = Visitor().post(RESET, email=email)
        return page.text.replace(email, ""), sorted(each["sql"][:6] for each in queries)

    gone = deactivate_member(project.member("gone").id, actor=project.operator)
    assert ask(kim.email) == ask(project.email("nobody")) == ask(gone.email)
    work(project)
    assert [mail["To"] for mail in smtp.mails] == [kim.email]
    assert (AskedReset.objects.count(), tables_holding(project.email("nobody"))) == (0, set())


@pytest.mark.parametrize("name", ["kim", "nobody"])
def test_resets_are_throttled_by_account_and_by_address(project, smtp, kim, name):
    def ask(name):
        return Visitor().post(RESET, email=project.email(name)).status

    assert [ask(name) for _ in range(4)] == [200, 200, 200, 429]
    assert [ask(number) for number in range(8)] == [200] * 7 + [429]
    work(project)


def test_a_mailbox_is_no_way_around_the_provider(project, smtp, settings):
    settings.OIDC_ISSUER, lee = "https://id.example.com", project.member("lee")
    SocialAccount.objects.create(user=lee.user, provider=settings.OIDC_ISSUER, uid=str(lee.id))
    assert mailed_reset(project, smtp, lee) is None
    assert "has no password" in text_of(smtp.mails[0])


def test_a_mail_that_keeps_failing_leaves_the_operators_link_working(project, smtp, kim):
    smtp.stop()
    Visitor().post(RESET, email=kim.email)
    link = printed_reset(kim)
    work(project)
    assert choose(link).url == "/"


def test_without_mail_the_operator_prints_a_link_and_can_lock_the_account(kim):
    assert "resetpassword" in Visitor().post(RESET, email=kim.email).text
    assert not AskedReset.objects.filter(user=kim.user).exists()
    elsewhere, link = Visitor(kim), printed_reset(kim, "--lock")
    assert elsewhere.open("/").url.startswith("/sign-in/")
    assert (signs_in(kim, PASSWORD), choose(link).url) == (False, "/")
    with pytest.raises(CommandError, match="Nobody has"):
        call_command("resetpassword", "nobody@example.com")
