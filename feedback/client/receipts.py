"""Checking a receipt, in a service that does nothing unless the desk has approved it."""

import inspect
import math
import threading
import time
from collections.abc import Awaitable, Callable, Collection, Mapping
from functools import partial
from typing import Any, Protocol, runtime_checkable

from pydantic import ValidationError

from feedback.client import connection
from feedback.client.argument_digests import digest_arguments
from feedback.client.concurrency import in_thread
from feedback.client.documents import dotted, plain_text
from feedback.client.errors import Misconfigured, Unavailable
from feedback.client.signatures import (
    BadSignature,
    UnknownKey,
    read_keys,
    require_libraries,
    signed_claims,
)
from feedback.client.wire.receipts import RECEIPT_KIND, Receipt

#: A key that the desk has revoked is trusted for at most this long.
KEYS_LAST_SECONDS = 60.0
#: Anyone can send a receipt that names an unknown key, and that must not flood the desk.
SECONDS_BETWEEN_FETCHES = 1.0


class BadReceipt(Exception):
    """The call must be refused. The error's text says why."""


class SpentReceipt(BadReceipt):
    """The receipt is good, but its approval has been used. `receipt.jti` says which one."""

    def __init__(self, receipt: Receipt) -> None:
        super().__init__("This approval has already been used.")
        self.receipt = receipt


@runtime_checkable
class _SignsReceipts(Protocol):
    """The transport of a `FakeDesk`."""

    def receipt_keys(self) -> dict[str, Any]: ...


class ReceiptVerifier:
    """Checks receipts for one project of one desk. Make one, and share it between threads.

    `url` is the desk's `FEEDBACK_PUBLIC_URL`. The keys are read from there, unless `keys` is
    another address or a file. A receipt must also have passed `queue`, have been filed by `agent`
    under `guard`, and have been approved by at least this many `people`, where those are given.
    """

    def __init__(
        self,
        url: str,
        *,
        project: str,
        queue: str | None = None,
        agent: str | None = None,
        guard: str | None = None,
        people: int = 0,
        keys: str | None = None,
    ) -> None:
        require_libraries()
        if not url.startswith(("https://", "http://")):
            raise Misconfigured("`url` must be the desk's address, such as https://desk.example.")
        if not project:
            raise Misconfigured("`project` must name the project whose approvals count.")
        self._url, self._project = url.rstrip("/"), project
        self._queue, self._agent, self._guard, self._people = queue, agent, guard, people
        self._keys = _CachedKeys(keys or url)

    def verify(
        self,
        token: str | None,
        tool: str,
        args: Mapping[str, Any],
        *,
        spend: Callable[[str], bool | None],
        unchecked: Collection[str] = (),
    ) -> Receipt:
        """Raise `BadReceipt` unless this very call was approved, and then use up its approval.

        `args` must hold everything that the service will act on. `unchecked` names those that may
        be secrets, which no reviewer saw, such as `"api_key"` or `"headers.authorization"`.

        `spend` is called last, with the receipt's id. It must store the id for good, in one atomic
        step, and return True only if the id is new.

        Raises `Unavailable`, with nothing spent, if the desk's keys cannot be read.
        """
        receipt = self._check(token, tool, args, unchecked)
        return _if_unspent(receipt, spend(receipt.jti))

    async def averify(
        self,
        token: str | None,
        tool: str,
        args: Mapping[str, Any],
        *,
        spend: Callable[[str], Awaitable[bool | None] | bool | None],
        unchecked: Collection[str] = (),
    ) -> Receipt:
        """As `verify`. `spend` may be async."""
        receipt = await in_thread(partial(self._check, token, tool, args, unchecked))
        is_new = spend(receipt.jti)
        return _if_unspent(receipt, await is_new if inspect.isawaitable(is_new) else is_new)

    def _check(
        self, token: str | None, tool: str, args: Mapping[str, Any], unchecked: Collection[str]
    ) -> Receipt:
        if isinstance(unchecked, str):
            raise Misconfigured(f"`unchecked` must be a list of names, such as [{unchecked!r}].")
        if not (isinstance(token, str) and token and token.isascii()):
            raise BadReceipt("The call came with no receipt.")
        fake = next(reversed(connection.fake_desks), None)
        if isinstance(fake, _SignsReceipts):  # It has no address and no projects or keys.
            receipt = _read(token, lambda _: fake.receipt_keys())
        else:
            receipt = _read(token, self._keys.no_older_than)
            _expect("desk", self._url, receipt.iss)
            _expect("project", self._project, receipt.project)
            _expect("agent", self._agent, receipt.agent)
        _expect("guard", self._guard, receipt.guard)
        _expect("tool", tool or "", receipt.tool)
        self._check_policy(receipt)
        _check_arguments(receipt, args, unchecked)
        return receipt

    def _check_policy(self, receipt: Receipt) -> None:
        if self._queue is not None and self._queue not in receipt.queues:
            passed = " and ".join(map(ascii, receipt.queues))
            raise BadReceipt(f"The call was approved in {passed}, not in {self._queue!a}.")
        people = sum(each.type == "person" for each in receipt.approved_by)
        if people < self._people:
            raise BadReceipt(f"Too few people approved the call: {people} of {self._people}.")


def _read(token: str, keys_no_older_than: Callable[[float], Mapping[str, Any]]) -> Receipt:
    claims_under = partial(signed_claims, token, kind=RECEIPT_KIND)
    try:
        try:
            claims = claims_under(keys_no_older_than(KEYS_LAST_SECONDS))
        except UnknownKey:  # The desk may have rotated its key.
            claims = claims_under(keys_no_older_than(SECONDS_BETWEEN_FETCHES))
        return Receipt.from_reply(claims)
    except BadSignature as error:
        raise BadReceipt(plain_text(str(error), longest=500)) from None
    except ValidationError:
        raise BadReceipt("This client cannot read the receipt. Upgrade the client.") from None


def _expect(what: str, expected: str | None, found: str | None) -> None:
    if expected is not None and found != expected:
        raise BadReceipt(f"The receipt is for the {what} {found!a}, not {expected!a}.")


def _check_arguments(receipt: Receipt, args: Mapping[str, Any], unchecked: Collection[str]) -> None:
    """The agent chooses what to mask, so only the service can say that a place may go unseen."""
    allowed = [name.split(".") for name in unchecked]
    for path in receipt.masked:
        if not any([*map(str, path[: len(steps)])] == steps for steps in allowed):
            raise BadReceipt(
                f"The argument {dotted(*path)!a} was masked, so nobody approved its value. "
                "If it is a secret that may have any value, name it in `unchecked`."
            )
    try:
        digest, big_integers = digest_arguments(args, receipt.masked)
    except TypeError as error:
        raise Misconfigured(f"{error} Pass the arguments as the agent sent them.") from None
    except (ValueError, RecursionError):
        raise BadReceipt("The arguments are not JSON, so they cannot be those approved.") from None
    if digest != receipt.args_sha256 or {*big_integers} != {*map(tuple, receipt.big_integers)}:
        raise BadReceipt("These are not the arguments that were approved.")


def _if_unspent(receipt: Receipt, is_new: object) -> Receipt:
    """Redis answers None for a key that it has, so that means spent too."""
    if is_new is True:
        return receipt
    if is_new is False or is_new is None:
        raise SpentReceipt(receipt)
    if inspect.iscoroutine(is_new):
        is_new.close()
    raise Misconfigured("`spend` must return True or False. If it is async, use `averify`.")


class _CachedKeys:
    """Old keys are never used in place of a failed fetch, since one may have been revoked."""

    def __init__(self, place: str) -> None:
        self._place, self._lock = place, threading.Lock()
        self._keys: dict[str, Any] = {}
        self._fetched_at = self._failed_at = -math.inf
        self._failure = ""

    def no_older_than(self, seconds: float) -> dict[str, Any]:
        if time.monotonic() - self._fetched_at < seconds:
            return self._keys
        with self._lock:
            if time.monotonic() - self._fetched_at >= seconds:
                self._fetch()
            return self._keys

    def _fetch(self) -> None:
        if time.monotonic() - self._failed_at >= SECONDS_BETWEEN_FETCHES:
            try:
                self._keys, self._fetched_at = read_keys(self._place), time.monotonic()
                return
            except Misconfigured as error:
                self._failure, self._failed_at = str(error), time.monotonic()
        raise Unavailable(f"The receipt was not checked or spent. {self._failure}")
