import sys
from typing import Any

from django.conf import settings
from django.core.management import CommandParser

from feedback.access.accounts.links import issue_link
from feedback.access.accounts.passwords import check_password_rules, set_password
from feedback.access.actions import add_member, create_token
from feedback.access.models import Member, OneTimeLink
from feedback.access.queries import is_bound
from feedback.domain.actors import Actor, Role
from feedback.log.actions import ensure_project
from feedback.log.management.base import DeskCommand
from feedback.log.transactions import atomic_write


class Command(DeskCommand):
    help = "Add a person to a project, or change their role or password."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("email")
        parser.add_argument("--role", required=True, choices=[role.value for role in Role])
        self.add_project_argument(parser)
        parser.add_argument(
            "--password-stdin", action="store_true", help="read the password from standard input"
        )
        parser.add_argument("--slack-id", help="their Slack member id")
        parser.add_argument("--token", action="store_true", help="print a personal API token")

    def handle(self, *, email: str, role: str, project: str, **options: Any) -> None:
        password = sys.stdin.readline().rstrip("\r\n") if options["password_stdin"] else None
        if password is not None:
            check_password_rules(password, email)
        with atomic_write():  # A member who is refused leaves no new project behind.
            actor = Actor.operator(ensure_project(project).id)
            member = add_member(email, role=Role(role), slack_id=options["slack_id"], actor=actor)
        if password is not None:
            set_password(member.user, password)
        elif member.user.has_usable_password():
            self._warn_of_an_existing_account(member)
        if options["token"]:
            self.stdout.write(create_token(member, actor=actor)[1])
            return
        self.stdout.write(f"{member.email} has the role {role} in the project {project}.")
        if not settings.ALLOWS_PASSWORDS or is_bound(member.user):
            self.stdout.write(f"They sign in with {settings.OIDC_NAME} at {settings.PUBLIC_URL}/")
        elif not member.user.has_usable_password():
            link = issue_link(OneTimeLink.Purpose.CHOOSE_PASSWORD, member.user)
            self.stdout.write(f"They choose a password here (works once, for a day):\n{link}")

    def _warn_of_an_existing_account(self, member: Member) -> None:
        others = Member.objects.filter(user=member.user).exclude(pk=member.pk)
        if projects := ", ".join(others.values_list("project__slug", flat=True)):
            self.stderr.write(
                f"{member.email} signs in with the password from {projects}. If someone else "
                "may have chosen it, replace it with --password-stdin."
            )
