from typing import Any

from django.core.management import CommandParser

from feedback.client.frameworks import Target
from feedback.extensions.redaction import check_redaction_policy
from feedback.site.management.base import RunningCommand
from feedback.site.management.commands.serve import add_graph_argument
from feedback.site.process import background, shutdown


class Command(RunningCommand):
    help = "Run a Celery worker, which resumes graphs and works through the outbox."

    def add_arguments(self, parser: CommandParser) -> None:
        add_graph_argument(parser)

    def handle(self, *, targets: list[Target], **_: Any) -> None:
        background.require_broker("worker")
        check_redaction_policy()
        with background.running_worker(targets):
            self.say("The worker is running.")
            shutdown.wait_for_a_signal()
