from typing import Any

from django.conf import settings
from django.core.management import CommandError, CommandParser
from django.utils.module_loading import import_string

from feedback.client.frameworks import LANGGRAPH, Target
from feedback.site.management.commands import serve


class Command(serve.Command):
    help = "Try the desk, with a sample support agent that is waiting for you."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--port", type=int, default=8000, help="default: %(default)s")

    def handle(self, *, port: int, **_: Any) -> None:
        if not settings.IS_DEMO:
            raise CommandError("Run the demo as `feedback-desk demo`, which gives it its own data.")
        graph = Target(LANGGRAPH, import_string("reviews.demo.setup.GRAPH_SPEC"))
        self.run("127.0.0.1", port, [graph], self._greet)

    def _greet(self) -> None:
        link = import_string("reviews.demo.setup.open_demo")()
        self.say(
            f"Feedback Desk is running at {settings.PUBLIC_URL}",
            "",
            "A support agent is waiting for you. Sign in here (the link works once):",
            f"  {link}",
            "",
            f"The demo keeps its data in {settings.DATA_DIR}. Ctrl-C stops it.",
        )
