from typing import Any

from django.core.management import CommandParser

from feedback.access.actions import create_key
from feedback.domain.actors import DEFAULT_SCOPES, SCOPES, Actor
from feedback.log.actions import ensure_project
from feedback.log.management.base import DeskCommand
from feedback.log.transactions import atomic_write


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


class Command(DeskCommand):
    help = "Make a key for an agent, and print it. It cannot be shown again."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--name", required=True, help="what the log calls this key")
        self.add_project_argument(parser)
        parser.add_argument(
            "--scopes",
            type=_names,
            default=",".join(DEFAULT_SCOPES),
            help=f"any of {', '.join(SCOPES)}; default: %(default)s",
        )
        parser.add_argument("--graphs", type=_names, default=[], help="limit it to these graphs")
        parser.add_argument("--queues", type=_names, default=[], help="limit it to these queues")

    def handle(self, *, name: str, project: str, **options: Any) -> None:
        with atomic_write():  # A key that is refused leaves no new project behind.
            _, secret = create_key(
                name,
                scopes=options["scopes"],
                graphs=options["graphs"],
                queues=options["queues"],
                actor=Actor.operator(ensure_project(project).id),
            )
        self.stdout.write(secret)
