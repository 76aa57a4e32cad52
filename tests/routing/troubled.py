"""Handlers for a real worker. Each notes its tries in the desk's folder."""

import os
import time
from pathlib import Path

from feedback.contracts import FeedbackHandlerResult, GiveUp


def tries_of(folder, name):
    file = Path(folder) / f"{name}.tries"
    return file.read_text().split() if file.exists() else []


def _note(context):
    """Returns how many tries there have been, in any process."""
    with (Path(os.environ["AGENT_DIR"]) / f"{context.handler}.tries").open("a") as file:
        file.write(f"{context.id}\n")
    return len(tries_of(os.environ["AGENT_DIR"], context.handler))


class Flaky:
    """Fails twice, is killed in its third try, and then works."""

    def handle(self, feedback, context):
        tries = _note(context)
        if tries < 3:
            raise ConnectionError("Not yet.")
        if tries == 3:
            time.sleep(120)
        return FeedbackHandlerResult(True, "At last.")


class FailsOnce:
    def handle(self, feedback, context):
        if _note(context) == 1:
            raise GiveUp("The tracker is down.")
        return FeedbackHandlerResult(True, "Filed.")


class Broken:
    async def handle(self, feedback, context):
        raise RuntimeError("It never works.")


class Hangs:
    def handle(self, feedback, context):
        _note(context)
        time.sleep(120)
