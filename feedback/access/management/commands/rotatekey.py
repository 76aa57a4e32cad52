import re
from argparse import ArgumentTypeError
from datetime import timedelta
from typing import Any

from django.core.management import CommandParser

from feedback.access.actions.keys import rotate_key
from feedback.access.management.arguments import named_key
from feedback.domain.actors import Actor
from feedback.log.management.base import DeskCommand

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}


def _duration(text: str) -> timedelta:
    if text == "0":
        return timedelta()
    if not re.fullmatch(r"[0-9]{1,8}[smhd]", text):
        raise ArgumentTypeError("must be 0, or like 90s, 30m, 12h or 7d")
    return timedelta(**{_UNITS[text[-1]]: int(text[:-1])})


class Command(DeskCommand):
    help = "Give a key a new secret, and print it. The old one works for a while longer."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("key", help="its name, its prefix, or the key itself")
        self.add_project_argument(parser)
        parser.add_argument(
            "--overlap",
            type=_duration,
            default="1d",
            help="how long the old secret works, from 0 to 30d; default: %(default)s",
        )

    def handle(self, *, key: str, project: str, overlap: timedelta, **_: Any) -> None:
        found = named_key(key, project)
        actor = Actor.operator(found.project_id)
        self.stdout.write(rotate_key(found.id, overlap=overlap, actor=actor)[1])
