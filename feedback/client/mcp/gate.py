"""Holding a tool call until the desk has decided it.

The desk knows which calls are waiting, and gives each approval out once. What is kept here only
joins callers who make the same call at the same time, so a restart loses no request.
"""

import asyncio
import logging
import time
from dataclasses import dataclass, field
from typing import Any

from feedback.client.documents import digest_of
from feedback.client.errors import DeskError, Rejected
from feedback.client.mcp import replies
from feedback.client.mcp.messages import Caller, Message, object_at
from feedback.client.mcp.options import PROGRESS_SECONDS, Options
from feedback.client.mcp.runs import Route, Run, Runs
from feedback.client.tool_calls import ToolCall

logger = logging.getLogger(__name__)

#: A call that a rule or a grant approves is over by then, and gets no word about waiting.
_SECONDS_TO_FIRST_PROGRESS = 0.25
_SECONDS_TO_KEEP_A_RESULT = 600
_LONGEST_DESCRIPTION = 4000


@dataclass
class _Attempt:
    """The wait for one call's approval, and then its run."""

    callers: dict[Caller, Route]
    task: "asyncio.Task[Message | None]" = field(init=False)
    call: ToolCall | None = None
    #: The caller in whose name the approved call has been sent to the server.
    runner: Caller | None = None


class Gate:
    """`server` identifies the server, so that an approval cannot be used on another one."""

    def __init__(self, options: Options, server: Any) -> None:
        self.runs = Runs()
        self._options, self._server = options, digest_of(server)
        self._attempts: dict[str, _Attempt] = {}
        #: The replies that could not be sent because the client had hung up.
        self._unsent: dict[str, Message] = {}
        self._stopping: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    async def call(self, caller: Caller, route: Route) -> Message:
        params, session = caller.params, caller.session
        scope = session.id if session.is_named else None
        key = digest_of([scope, params["name"], params.get("arguments") or {}])
        if params.get("requestState") is not None:
            return await self.runs.follow_up(key, caller, route)
        if key in self._unsent:
            return replies.shared(caller, self._unsent.pop(key))
        attempt = self._attempts.get(key)
        if attempt is None or attempt.task.done():
            attempt = self._attempts[key] = _Attempt({})
            attempt.task = asyncio.create_task(self._try(attempt, key, caller, route))
        attempt.callers[caller] = route
        try:
            return await self._wait_for(attempt, caller)
        except DeskError as failure:
            if not isinstance(failure, Rejected):
                logger.warning("%s was not run: %s", params["name"], failure)
            return replies.refused(caller, failure)
        finally:
            del attempt.callers[caller]
            if not attempt.callers:
                # The request stays open. A client also cancels when it times out, and then retries.
                attempt.task.cancel("The client cancelled the call.")
                if self._attempts.get(key) is attempt:
                    del self._attempts[key]

    def stop_waiting(self) -> None:
        if not self._stopping.done():
            self._stopping.set_result(None)

    async def _wait_for(self, attempt: _Attempt, caller: Caller) -> Message:
        deadline, pause = time.monotonic() + self._options.wait, _SECONDS_TO_FIRST_PROGRESS
        ends: list[asyncio.Future[Any]] = [attempt.task, self._stopping]
        while not attempt.task.done() and attempt.runner is None:
            left = deadline - time.monotonic()
            if left <= 0 or caller.is_gone or self._stopping.done():
                return replies.pending(caller, attempt.call)
            done, _ = await asyncio.wait(
                ends, timeout=min(left, pause), return_when=asyncio.FIRST_COMPLETED
            )
            if not done and attempt.runner is None and attempt.call and attempt.call.request:
                caller.tell_waiting(f"Waiting for approval: {attempt.call.request.url}")
                pause = PROGRESS_SECONDS
        # Once the tool runs, it may take as long as it would without the gateway.
        reply = await asyncio.shield(attempt.task)
        if reply is None:
            return replies.pending(caller, attempt.call)
        return reply if attempt.runner is caller else replies.shared(caller, reply)

    async def _try(
        self, attempt: _Attempt, key: str, first: Caller, route: Route
    ) -> Message | None:
        """The server's reply, or None if nobody was left to take it when the approval came."""
        name = first.params["name"]
        await self.runs.settle(key)
        tool = await route.catalog.find(name, first.params)
        attempt.call = self._call_of(first, tool)
        if (claimed := await attempt.call.aclaim()) is None:
            return None
        run = Run(key, name, claimed)
        present = [
            caller
            for caller, way in attempt.callers.items()
            if not (caller.is_gone or way.upstream.ended.done() or self._stopping.done())
        ]
        if not present:
            self.runs.report(run, "released")
            return None
        # An earlier caller may be a client that has given up without saying so.
        runner = attempt.runner = present[-1]
        reply = await self.runs.send(run, runner, attempt.callers[runner], {})
        if all(caller.is_gone for caller in attempt.callers):
            self._keep(key, reply)
        return reply

    def _call_of(self, caller: Caller, tool: Message) -> ToolCall:
        name, session = caller.params["name"], caller.session
        description = tool.get("description")
        return ToolCall(
            self._options.name,
            name,
            caller.params.get("arguments") or {},
            schema=object_at(tool, "inputSchema") or None,
            description=description[:_LONGEST_DESCRIPTION]
            if isinstance(description, str)
            else None,
            title=f"{self._options.name}: {name}",
            session=session.id,
            key=self._server,
            key_spans_sessions=not session.is_named,
            **self._options.request_fields,
        )

    def _keep(self, key: str, reply: Message) -> None:
        def forget() -> None:
            if self._unsent.get(key) is reply:
                del self._unsent[key]

        self._unsent[key] = reply
        asyncio.get_running_loop().call_later(_SECONDS_TO_KEEP_A_RESULT, forget)
