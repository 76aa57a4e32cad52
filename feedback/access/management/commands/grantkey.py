from typing import Any

from django.core.management import CommandError, CommandParser

from feedback.access.actions.keys import give_access, withdraw_access
from feedback.access.management.arguments import comma_separated, named_keys
from feedback.db.transactions import atomic_write
from feedback.domain.actors import Actor
from feedback.log.management.base import DeskCommand


class Command(DeskCommand):
    help = "Give a key other agents' work: some graphs to read and resume, or all of it to read."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("key", help="a name, for all of that agent's keys, or one key's prefix")
        self.add_project_argument(parser)
        parser.add_argument("--graphs", type=comma_separated, default=[], help="these graphs")
        parser.add_argument("--read-all", action="store_true", help="the `read_all` scope")
        parser.add_argument("--remove", action="store_true", help="take these away instead")

    def handle(
        self, *, key: str, project: str, graphs: list[str], read_all: bool, remove: bool, **_: Any
    ) -> None:
        if not (graphs or read_all):
            raise CommandError("Say what access to give, with --graphs or --read-all.")
        change = withdraw_access if remove else give_access
        with atomic_write():
            changed = [
                change(k.id, graphs=graphs, read_all=read_all, actor=Actor.operator(k.project_id))
                for k in named_keys(key, project)
            ]
        for each in changed:
            self.stdout.write(each.access_in_words)
