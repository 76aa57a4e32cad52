"""A program that kills a sender before each of its steps on disk in turn, and prints what is left.

The spool is release 0.1's, and the desk takes one event of a batch at a time and refuses one.
"""

import itertools
import json
import os
import shutil
import signal
import sys
import uuid
from pathlib import Path

import httpx

from feedback.client.connection import Address, Connection
from feedback.client.documents import digest_of
from feedback.client.errors import Invalid, Unavailable
from feedback.client.spool import attempts, sender
from feedback.client.threads import HttpThreads

ROOT, ADDRESS = Path(os.environ["FEEDBACK_SPOOL_DIR"]), Address("http://testserver", "fdk_x")
ARRIVED = ROOT / "arrived"
STEPS = {"open", "os.rename", "os.remove", "os.mkdir", "fcntl.flock"}


def answer(request):
    first, *rest = json.loads(request.content)["items"]
    outcome = {"error": Invalid("No.").as_problem()}
    if first["name"] != "bad":
        with ARRIVED.open("a") as file:
            file.write(first["name"])
        outcome = {"feedback_id": str(uuid.uuid4())}
    later = [{"error": Unavailable("Later.").as_problem()}] * len(rest)
    return httpx.Response(200, json={"items": [outcome, *later]})


def send_all(dying_at=None):
    """In a child process. Returns whether that was killed."""
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL
    steps = itertools.count()

    def step(event, _):
        if event in STEPS and next(steps) == dying_at:
            os.kill(os.getpid(), signal.SIGKILL)

    line = Connection(ADDRESS)
    line._http = httpx.Client(base_url=ADDRESS.url, transport=httpx.MockTransport(answer))
    sys.addaudithook(step)
    for _ in range(20):
        sender.flush([HttpThreads(line)])
    os._exit(0)


if __name__ == "__main__":
    attempts.FIRST_RETRY_SECONDS = 0
    for point in itertools.count():
        shutil.rmtree(ROOT, ignore_errors=True)
        (old := ROOT / digest_of([ADDRESS.url, ADDRESS.api_key, "events"])[:32]).mkdir(parents=True)
        (old / "1-a-1.events").write_text(json.dumps([{"name": n} for n in ("a", "bad", "b")]))
        if not send_all(dying_at=point):
            break
        send_all()
        aside = {json.loads(p.read_text())[0]["name"] for p in ROOT.rglob("*.refused")}
        print(
            sorted(set(ARRIVED.read_text())),
            sorted(aside),
            list(ROOT.rglob("*.events")),
            flush=True,
        )
