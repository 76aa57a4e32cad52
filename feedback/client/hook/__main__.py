"""The hook's process, which must answer whatever happens.

Most agents run the tool if their hook crashes or is late. So the work is done in a second thread,
and the main thread only waits for the first of an answer, a signal and the deadline.
"""

import json
import os
import signal
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from queue import Empty, SimpleQueue
from typing import NoReturn

from feedback.client.hook import agents, handovers
from feedback.client.hook.agents import Agent, Answer, BadInput
from feedback.client.hook.options import parser, read_options

#: Every agent takes this exit status as a block, even if it cannot read the output.
_BLOCK = 2
#: How long after `--wait` the hook may go on, to collect an approval that came at the last moment.
_OVERRUN_SECONDS = 5.0
_SECONDS_FOR_HELP = 0.5
_SIGNALS = ("SIGTERM", "SIGINT", "SIGHUP", "SIGQUIT", "SIGALRM", "SIGUSR1", "SIGUSR2", "SIGBREAK")
_LATE = "The desk did not answer in time. The same call can be made again."


class Hook:
    def __init__(self, words: Sequence[str]) -> None:
        self._started = time.monotonic()
        #: An answer, or the cause of a failure. A signal's handler may use this kind of queue.
        self._outcomes: SimpleQueue[Answer | str] = SimpleQueue()
        self._agent: Agent | None = None
        self._has_input = False
        #: Once the tool has run, a failure has this answer. A block would hide the tool's result.
        self._afterwards: Answer | None = None
        self._mistake: BadInput | None = None
        try:
            self._options = read_options(words)
        except BadInput as error:
            self._options, self._mistake = read_options(()), error

    def run(self) -> NoReturn:
        for name in filter(lambda name: hasattr(signal, name), _SIGNALS):
            stopped = f"The hook was stopped by {name}. The same call can be made again."
            signal.signal(getattr(signal, name), lambda *_, said=stopped: self._outcomes.put(said))
        threading.Thread(target=self._work, daemon=True).start()
        seconds = self._options.wait + _OVERRUN_SECONDS
        try:
            outcome = self._outcomes.get(
                timeout=_SECONDS_FOR_HELP if self._options.help else seconds
            )
        except Empty:
            outcome = _LATE if self._has_input else "The agent did not finish sending its input."
        if self._options.help and not self._has_input:
            _exit(0, parser().format_help())
        self._finish(outcome)

    def _work(self) -> None:
        try:
            self._outcomes.put(self._answer())
        except BaseException as error:
            is_explained = isinstance(error, BadInput) or hasattr(error, "detail")
            self._outcomes.put(str(error) if is_explained else f"The hook failed: {error!r}.")

    def _answer(self) -> Answer:
        text = sys.stdin.buffer.read()
        self._has_input = bool(text)
        if (said := agents.document_in(text)) is None:
            raise self._mistake or BadInput("The input is not a JSON object.")
        self._agent = agent = agents.agent_behind(said, self._options.agent)
        if agents.is_after_a_tool(said, agent):
            self._afterwards = Answer("after")
        if self._mistake or self._options.help:
            raise self._mistake or BadInput("The hook's command has --help in it.")
        use = agents.tool_use_in(said, agent)
        if self._afterwards:
            if handover := handovers.take(use):
                self._afterwards = Answer("after", handover.message)
                from feedback.client.hook.review import report

                report(use, handover, *agents.ending_in(said, agent))
            return self._afterwards
        if any(fnmatchcase(use.tool, pattern) for pattern in self._options.passed):
            return Answer("pass")
        from feedback.client.hook.review import decide

        return decide(use, self._options, until=self._started + self._options.wait)

    def _finish(self, outcome: Answer | str) -> NoReturn:
        if isinstance(outcome, Answer):
            answer, complaint = outcome, ""
        elif self._afterwards:
            answer, complaint = self._afterwards, f"The result was not reported. {outcome}"
        else:
            answer, complaint = Answer("deny", _not_reviewed(outcome)), ""
        # An unknown agent gets no JSON, since it might read a shape that it lacks as consent.
        output = json.dumps(self._agent.output(answer)) + "\n" if self._agent else ""
        if answer.verdict == "deny":
            _exit(_BLOCK, output, answer.message)
        _exit(0, output, complaint)


def _not_reviewed(cause: str) -> str:
    return (
        f"This call has not run, because Feedback Desk could not review it. {cause} "
        "Do not work around this. If it goes on, tell the user."
    )


def _exit(status: int, output: str, complaint: str = "") -> NoReturn:
    """Leave at once, since the other thread may hang."""
    with suppress(Exception):
        sys.stderr.buffer.write(complaint.encode(errors="replace") + b"\n" if complaint else b"")
        sys.stderr.flush()
    try:
        sys.stdout.write(output)
        sys.stdout.flush()
    except Exception:
        # Without its output, an approval of edited arguments would let the original run.
        status = _BLOCK
    os._exit(status)


def main() -> NoReturn:
    try:
        Hook(sys.argv[1:]).run()
    except BaseException as error:
        _exit(_BLOCK, "", _not_reviewed(f"The hook failed: {error!r}."))


if __name__ == "__main__":
    main()
