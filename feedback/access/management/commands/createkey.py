import shlex
from typing import Any

from django.core.management import CommandParser

from feedback.access.actions.keys import create_key
from feedback.access.management.arguments import comma_separated
from feedback.access.queries import sees_nothing
from feedback.db.transactions import atomic_write
from feedback.domain.actors import DEFAULT_SCOPES, SCOPES, Actor
from feedback.log.actions import ensure_project
from feedback.log.management.base import DeskCommand

_LISTS = {
    "--graphs": "limit it to these graphs",
    "--queues": "limit it to these queues",
    "--grant": "let it read and resume other agents' work in these graphs",
}


class Command(DeskCommand):
    help = "Make a key for an agent, and print it. It cannot be shown again."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--name", required=True, help="its agent's; such keys share their work")
        self.add_project_argument(parser)
        parser.add_argument(
            "--scopes",
            type=comma_separated,
            default=",".join(DEFAULT_SCOPES),
            help=f"any of {', '.join(SCOPES)}; default: %(default)s",
        )
        for flag, text in _LISTS.items():
            parser.add_argument(flag, type=comma_separated, default=[], help=text)

    def handle(self, *, name: str, project: str, **options: Any) -> None:
        with atomic_write():  # A key that is refused leaves no new project behind.
            key, secret = create_key(
                name,
                scopes=options["scopes"],
                graphs=options["graphs"],
                queues=options["queues"],
                granted_graphs=options["grant"],
                actor=Actor.operator(ensure_project(project).id),
            )
        self.stdout.write(secret)
        if sees_nothing(key):
            self.stderr.write(
                "This key can file nothing, and so far sees nothing. Give it other agents' work: "
                f"feedback-desk grantkey {shlex.quote(name)} --graphs GRAPH, or --read-all"
            )
