"""Sending an approved call to the server, and following it to its end."""

import asyncio
import logging
import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from mcp_types import CONNECTION_CLOSED, INTERNAL_ERROR

from feedback.client.call_claims import ClaimedCall
from feedback.client.concurrency import in_thread
from feedback.client.errors import DeskError
from feedback.client.mcp import replies
from feedback.client.mcp.messages import CALL_TOOL, Caller, Message, error, meta_of, object_at
from feedback.client.mcp.tools import Catalog
from feedback.client.mcp.upstream import Upstream
from feedback.client.tool_calls import report_for
from feedback.client.wire.calls import CallEnding

logger = logging.getLogger(__name__)

_SECONDS_FOR_INPUT = 600
_MOST_TASKS_FOLLOWED = 1000


@dataclass(frozen=True)
class Route:
    """The way to the server, for one client."""

    upstream: Upstream
    catalog: Catalog


@dataclass(frozen=True)
class Run:
    #: The same for the same call, as the client made it.
    key: str
    tool: str
    claimed: ClaimedCall


@dataclass(frozen=True)
class _Round:
    """A run whose server has asked the client for input, and expects the call again."""

    run: Run
    asked: Message
    timer: asyncio.TimerHandle


class Runs:
    def __init__(self) -> None:
        #: By the `requestState` that the client was given, which is good for one follow-up.
        self._rounds: dict[str, _Round] = {}
        #: The runs that became tasks, by connection and task id.
        self._tasks: dict[tuple[Upstream, str], Run] = {}
        self._reports: dict[asyncio.Future[None], str] = {}

    async def send(self, run: Run, caller: Caller, route: Route, inputs: Message) -> Message:
        """The call is built anew from the approval, with the client's `_meta` and `task`."""
        meta = {k: v for k, v in meta_of(caller.params).items() if k != replies.RECEIPT_KEY}
        if run.claimed.receipt:
            meta[replies.RECEIPT_KEY] = run.claimed.receipt
        params = {"name": run.tool, "arguments": run.claimed.args, **inputs}
        params |= {"_meta": meta} if meta else {}
        if isinstance(task := caller.params.get("task"), dict):
            params["task"] = {"ttl": task["ttl"]} if "ttl" in task else {}
        request = {"id": caller.request["id"], "method": CALL_TOOL, "params": params}
        headers = None
        try:
            headers = await route.catalog.headers_for(params)
            reply = await route.upstream.request(request, caller.pass_on, headers)
        except BaseException:
            if headers is None:
                self.report(run, "not_run", None, "The call was cancelled before it was sent.")
            else:
                self.report(run, "unknown", None, "The call was cancelled while the tool ran.")
            raise
        return self._follow(run, route, reply or error(CONNECTION_CLOSED, "No reply came."), caller)

    async def follow_up(self, key: str, caller: Caller, route: Route) -> Message:
        """Go on with an approved call, now that the client has the input that the server wanted."""
        state = caller.params["requestState"]
        waiting = self._rounds.get(state) if isinstance(state, str) else None
        if waiting is None or waiting.run.key != key:
            text = (
                "NOT RUN: this follow-up belongs to no approved call with these arguments, or it "
                "has been used or has expired. Call the tool afresh, to ask for a new approval."
            )
            return replies.without_a_result(caller, "not_run", text)
        self._rounds.pop(state).timer.cancel()
        wanted, given = object_at(waiting.asked, "inputRequests"), caller.params
        answers = {k: v for k, v in object_at(given, "inputResponses").items() if k in wanted}
        inputs = {
            "inputResponses": answers or None,
            "requestState": waiting.asked.get("requestState"),
        }
        inputs = {name: value for name, value in inputs.items() if value is not None}
        return await self.send(waiting.run, caller, route, inputs)

    def note_task(self, caller: Caller, route: Route, reply: Message) -> Message:
        """Watch the client collect a task's result, so that the reviewer sees it too."""
        place = (route.upstream, str(caller.params.get("taskId")))
        if (run := self._tasks.get(place)) is None:
            return reply
        task, method = object_at(reply, "result"), caller.request["method"]
        if method == "tasks/result":  # In protocol 2025-11-25, this is the call's own reply.
            if "result" in reply:
                self._report_late(run, reply)
            return replies.with_review(reply, run.tool, run.claimed)
        if task.get("status") == "completed" and "result" in task:
            ended = {"result": object_at(task, "result")}
            self._report_late(run, ended)
            return reply | {"result": task | replies.with_review(ended, run.tool, run.claimed)}
        if task.get("status") in ("failed", "cancelled"):
            said = task.get("statusMessage") or f"The task ended as {task['status']}."
            self._report_late(run, task if "error" in task else error(INTERNAL_ERROR, str(said)))
        return reply

    def report(
        self, run: Run, status: CallEnding, result: Any = None, detail: str | None = None
    ) -> None:
        """The report goes out in the background, so that the client does not wait for it."""
        self._in_background(run.key, partial(run.claimed.report, status, result, detail=detail))

    async def settle(self, key: str | None = None) -> None:
        """End what is left of a call, or of every call, so that a new one does not attach to it."""
        for state, waiting in list(self._rounds.items()):
            if key in (None, waiting.run.key):
                self._give_up(state)
        if reports := [each for each, about in self._reports.items() if key in (None, about)]:
            await asyncio.wait(reports)

    def _follow(self, run: Run, route: Route, reply: Message, caller: Caller) -> Message:
        result = object_at(reply, "result")
        if result.get("resultType") == "input_required":
            state = secrets.token_urlsafe(24)
            timer = asyncio.get_running_loop().call_later(_SECONDS_FOR_INPUT, self._give_up, state)
            self._rounds[state] = _Round(run, result, timer)
            return reply | {"result": result | {"requestState": state}}
        task = result if result.get("resultType") == "task" else object_at(result, "task")
        if "taskId" in task:
            if len(self._tasks) >= _MOST_TASKS_FOLLOWED:
                del self._tasks[next(iter(self._tasks))]
            self._tasks[route.upstream, str(task["taskId"])] = run
            self.report(run, "handed_over")
            return reply
        status, shown, detail = replies.ending_of(reply)
        self.report(run, status, shown, detail)
        if status == "unknown":
            text = (
                f"UNKNOWN: {detail} Check whether {run.tool} took effect before you call it again."
            )
            reply = replies.without_a_result(caller, status, text, run.claimed.request)
        return replies.with_review(reply, run.tool, run.claimed)

    def _give_up(self, state: str) -> None:
        waiting = self._rounds.pop(state)
        waiting.timer.cancel()
        said = "The server asked the client for more input, and the client gave none."
        self.report(waiting.run, "error", None, said)

    def _report_late(self, run: Run, reply: Message) -> None:
        status, result, detail = replies.ending_of(reply)
        holder, args = run.claimed.holder, run.claimed.args
        send = partial(report_for, holder, status, result, detail=detail, args=args)
        earlier = [each for each, about in self._reports.items() if about == run.key]
        self._in_background(run.key, send, *earlier)

    def _in_background(self, key: str, send: Callable[[], object], *after: Awaitable[None]) -> None:
        async def report() -> None:
            await asyncio.gather(*after)
            try:
                await in_thread(send)
            except DeskError as failure:
                logger.warning("A task's result did not reach the desk: %s", failure)

        self._reports[sending := asyncio.create_task(report())] = key
        sending.add_done_callback(self._reports.pop)
