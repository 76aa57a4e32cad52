"""An approved tool call in the hands of its one claimant, and the report on how it went."""

import asyncio
import atexit
import copy
import dataclasses
import logging
import os
import threading
import time
import weakref
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import partial
from typing import Any, Self

from feedback.client.call_rules import shown_report
from feedback.client.concurrency import started
from feedback.client.connection import Call, Transport
from feedback.client.documents import to_json
from feedback.client.errors import Conflict, DeskError, Unavailable
from feedback.client.masks import mask_result
from feedback.client.resuming.leases import HeldLease
from feedback.client.wire.calls import CallClaim, CallEnding, CallReply, CallReport
from feedback.client.wire.requests import ReviewRequest
from feedback.client.wire.threads import Lease

logger = logging.getLogger(__name__)

#: The tool has run by then, so a desk that is down or hangs keeps its caller only this long.
_SECONDS_TO_REPORT = 2.0
_SECONDS_AT_EXIT = 10.0
_SECONDS_TO_KEEP_TRYING = 24 * 3600
_LONGEST_PAUSE_SECONDS = 5.0

_reports_under_way: set[Future[None]] = set()


class ClaimedCall:
    """The right to run a tool once. Its lease is renewed in the background until it is reported.

    In a `with` or `async with` block, whatever has not been reported is reported at the end: an
    exception as `error`, an interruption as `unknown`, and anything else as `success`.
    """

    def __init__(
        self,
        transport: Transport,
        holder: str,
        request: ReviewRequest,
        claim: CallClaim,
        args: dict[str, Any],
        withheld: Any = None,
    ) -> None:
        #: The approved arguments, as JSON, with the caller's real secrets. Run with these only.
        self.args = args
        #: The same with masks in place of the secrets, for showing to a model or a person.
        self.shown_args = claim.args
        self.edited, self.comment, self.receipt = claim.edited, claim.comment, claim.receipt
        self.request, self.holder = request, holder
        self._transport, self._with_secrets = transport, [copy.deepcopy(args), withheld]
        renewal = Call("POST", "/calls/renew", Lease.from_reply, {"holder": holder})
        lease = HeldLease(claim.lease, partial(transport.send, renewal)).__enter__()
        # A claim that is dropped without a report must lapse, so that a person hears of it.
        self._stop_renewing = weakref.finalize(self, lease.__exit__)
        self._one_report = threading.Lock()

    def report(self, status: CallEnding, result: Any = None, *, detail: str | None = None) -> None:
        """Say how the call ended. Only the first report counts, and this never raises.

        `status` is `success`, `error`, `not_run`, or `unknown` for a tool that was started and not
        seen to end. `result` may be any value. If the desk is down, the report is sent in the
        background once it is back.
        """
        wait(self._start_report(status, result, detail), _SECONDS_TO_REPORT)

    async def areport(
        self, status: CallEnding, result: Any = None, *, detail: str | None = None
    ) -> None:
        """As `report`. The report goes out even if this is cancelled."""
        for sending in self._start_report(status, result, detail):
            await asyncio.wait([asyncio.wrap_future(sending)], timeout=_SECONDS_TO_REPORT)

    def hand_over(self) -> None:
        """Say that something else will run the tool, out of sight. `report_for` may follow."""
        self.report("handed_over")

    def release(self) -> None:
        """Give the approval back, for the same call to claim later. The tool must not have run."""
        self.report("released")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        status, detail = _ending_for(error)
        self.report(status, detail=detail)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, _: object, error: BaseException | None, __: object) -> None:
        status, detail = _ending_for(error)
        await self.areport(status, detail=detail)

    def _start_report(
        self, status: CallEnding, result: Any, detail: str | None
    ) -> list[Future[None]]:
        """The sending to wait for, if this is the first report."""
        if not self._one_report.acquire(blocking=False):
            return []
        self._stop_renewing()
        send = partial(self._keep_sending, status, result, detail)
        try:
            sending = started(send)
        except RuntimeError:  # No thread can start while the interpreter exits.
            send(_SECONDS_TO_REPORT)
            return []
        _reports_under_way.add(sending)
        sending.add_done_callback(_reports_under_way.discard)
        return [sending]

    def _keep_sending(
        self,
        status: CallEnding,
        result: Any,
        detail: str | None,
        seconds: float = _SECONDS_TO_KEEP_TRYING,
    ) -> None:
        call = report_call(self.holder, status, result, detail, self._with_secrets)
        deadline, pause = time.monotonic() + seconds, 0.1
        while True:
            try:
                self.request = self._transport.send(call).request
                return
            except DeskError as error:
                may_pass = isinstance(error, Unavailable)
                if not (may_pass or isinstance(error, Conflict)) and call.smaller:
                    call = call.smaller()  # The desk may take the status without the result.
                elif not may_pass or time.monotonic() > deadline:
                    logger.warning("How %s ended was not reported: %s", self.request.url, error)
                    return
            time.sleep(pause := min(2 * pause, _LONGEST_PAUSE_SECONDS))


def report_call(
    holder: str, status: CallEnding, result: Any, detail: str | None, args: Any
) -> Call[CallReply]:
    """The secrets among `args` are masked wherever the result or the detail quotes them."""
    detail = detail and to_json(str(detail)).replace("\0", "\\0")
    said = {"holder": holder, "status": status, "detail": detail}
    bare = Call("POST", "/calls/report", CallReply.from_reply, said | {"detail": None})
    try:
        report = CallReport.from_input(said | {"result": to_json(_without_iterators(result))})
        body = shown_report(report, partial(mask_result, args=args)).as_input()
    except Exception:  # A value may contain itself, or have a `__str__` that raises anything.
        body = bare.body | {"result": f"A {type(result).__name__} that cannot be shown."}
    return dataclasses.replace(bare, body=body, smaller=lambda: bare)


def _without_iterators(value: Any) -> Any:
    """Turning a generator or an open file into JSON would use it up, so each is only named."""
    if isinstance(value, Iterator):
        return f"<{type(value).__name__}>"
    if isinstance(value, Mapping):
        return {key: _without_iterators(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_without_iterators(item) for item in value]
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        fields = dataclasses.fields(value)
        return {field.name: _without_iterators(getattr(value, field.name)) for field in fields}
    return value


def _ending_for(error: BaseException | None) -> tuple[CallEnding, str | None]:
    """The error's text is not cut here, since the report is masked first."""
    if error is None:
        return "success", None
    said = type(error).__name__
    with suppress(Exception):
        said = f"{said}: {error}".removesuffix(": ")
    if isinstance(error, Exception):
        return "error", said
    return "unknown", f"The tool was interrupted by {said}"


@atexit.register
def _wait_for_reports() -> None:
    if wait(list(_reports_under_way), _SECONDS_AT_EXIT).not_done:
        logger.warning("The desk is down, so it will show a tool call's outcome as unknown.")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reports_under_way.clear)
