from typing import Any

from feedback.site.management.base import RunningCommand
from feedback.site.process import background, shutdown


class Command(RunningCommand):
    help = "Run Celery beat, which sweeps up deadlines, retries and lost wake-ups."

    def handle(self, **_: Any) -> None:
        background.require_broker("scheduler")
        with background.running_beat():
            self.say("The scheduler is running.")
            shutdown.wait_for_a_signal()
