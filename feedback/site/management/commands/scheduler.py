from typing import Any

from feedback.log.management.base import DeskCommand
from feedback.site import background


class Command(DeskCommand):
    help = "Run Celery beat, which sweeps up deadlines, retries and lost wake-ups."

    def handle(self, **_: Any) -> None:
        background.require_broker("scheduler")
        with background.running_beat():
            self.stdout.write("The scheduler is running.")
            self.stdout.flush()
            background.wait_for_a_signal()
        background.leave()
