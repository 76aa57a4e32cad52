"""HTTP to the desk, with typed errors, retries, and a watchdog for a desk that hangs."""

import math
import os
import random
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import wait
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from typing import Any, Generic, Protocol, Self, TypeVar

import httpx

from feedback.client.concurrency import started
from feedback.client.errors import (
    PROBLEM_TYPE_PREFIX,
    DeskError,
    Forbidden,
    Misconfigured,
    RateLimited,
    TooLarge,
    Unauthorized,
    Unavailable,
    error_from_problem,
)
from feedback.client.wire.base import Page

Reply = TypeVar("Reply")
T = TypeVar("T")

DEFAULT_URL = "http://127.0.0.1:8000"
_TIMEOUT_SECONDS = 20.0
_CONNECT_SECONDS = 3.0
_PROBE_SECONDS = 5.0
_LONGEST_PAUSE_SECONDS = 5.0
#: Statuses that a proxy in front of the desk may answer by itself.
_FROM_A_PROXY: dict[int, type[DeskError]] = {
    413: TooLarge,
    429: RateLimited,
    **dict.fromkeys((502, 503, 504), Unavailable),
}

PROBE_AFTER_SECONDS = 0.4
GIVE_UP_AFTER_SECONDS = 1.6
_TICK_SECONDS = 0.1
_SECONDS_BETWEEN_PROBES = 0.5


@dataclass(frozen=True)
class Call(Generic[Reply]):
    """One call to the API. Each is safe to repeat."""

    method: str
    path: str
    read: Callable[[Any], Reply]
    body: Any = None
    params: Mapping[str, Any] | None = None
    #: How long the desk has been asked to hold its reply.
    wait: float = 0
    tries: int = 4
    #: An agent's run waits for this call, so the call is given up as soon as the desk is seen to
    #: hang.
    is_watched: bool = False
    #: Makes the call to send instead, if the desk or a proxy refuses this one for its size.
    smaller: "Callable[[], Call[Reply]] | None" = None


@dataclass(frozen=True)
class Address:
    url: str
    api_key: str = field(repr=False)

    @classmethod
    def resolve(cls, url: str | None = None, api_key: str | None = None) -> Self:
        url = (url or os.environ.get("FEEDBACK_URL") or DEFAULT_URL).strip().rstrip("/")
        api_key = (api_key or os.environ.get("FEEDBACK_API_KEY") or "").strip()
        if not _is_web_address(url):
            raise Misconfigured(
                f"FEEDBACK_URL must be the desk's address, such as {DEFAULT_URL}, with its "
                f"http:// or https://. It is {url!r}."
            )
        if not (api_key.isascii() and api_key.isprintable() and api_key):
            raise Misconfigured(
                "FEEDBACK_API_KEY does not hold a key. Make one: "
                "export FEEDBACK_API_KEY=$(feedback-desk createkey --name my-agent)"
            )
        return cls(url.removesuffix("/api/v1"), api_key)


@cache  # Every call of the client checks its address.
def _is_web_address(text: str) -> bool:
    try:
        url = httpx.URL(text)
    except (httpx.InvalidURL, ValueError):
        return False
    return url.scheme in {"http", "https"} and bool(url.host) and (url.port or 0) < 2**16


class Transport(Protocol):
    """What calls are sent through: a `Connection`, or a `FakeDesk`'s routes."""

    def send(self, call: Call[Reply]) -> Reply: ...


#: The `FakeDesk`s that are entered, innermost last. The last one gets every call of this process.
fake_desks: list[Transport] = []


def connect(url: str | None = None, api_key: str | None = None) -> Transport:
    """Find the transport. Each call does this, so that importing an agent needs no settings."""
    return fake_desks[-1] if fake_desks else _shared_connection(Address.resolve(url, api_key))


def every_item(transport: Transport, path: str, params: dict[str, Any]) -> Iterator[Any]:
    """Read a whole list. A page is also limited in bytes, so even a large `limit` may not do."""
    while True:
        page = transport.send(Call("GET", path, Page[Any].from_reply, params=params))
        yield from page.items
        if page.next_cursor is None:
            return
        params = params | {"cursor": page.next_cursor}


class Connection:
    """Safe to share between threads."""

    def __init__(self, address: Address) -> None:
        self.address = address
        # The probe passes through the API's threads and the database, and takes no lock.
        probe = Call("GET", "/key", lambda _: None)
        self.watchdog = Watchdog(partial(self._send_once, probe, _PROBE_SECONDS))

    @cached_property
    def _http(self) -> httpx.Client:
        return httpx.Client(
            base_url=f"{self.address.url}/api/v1",
            headers={"Authorization": f"Bearer {self.address.api_key}"},
            limits=httpx.Limits(max_connections=None),
        )

    def send(self, call: Call[Reply]) -> Reply:
        try:
            return self._send_with_retries(call)
        except TooLarge:
            if call.smaller is None:
                raise
            return self.send(call.smaller())

    def _send_with_retries(self, call: Call[Reply]) -> Reply:
        attempt = partial(self._send_once, call, _TIMEOUT_SECONDS + call.wait)
        if call.is_watched:
            attempt = partial(self.unless_it_hangs, attempt)
        for pause in retry_pauses(call.tries - 1):
            try:
                return attempt()
            except Unavailable as error:
                if call.is_watched and self.watchdog.desk_hangs:
                    raise
                time.sleep(min(error.extensions.get("retry_after", pause), _LONGEST_PAUSE_SECONDS))
        return attempt()

    def unless_it_hangs(self, work: Callable[[], T], timeout: float = math.inf) -> T:
        """Wait for work unless the desk hangs. Work that is given up may still succeed."""
        hangs = f"The desk at {self.address.url} does not answer."
        if self.watchdog.desk_hangs:
            raise Unavailable(hangs)
        try:
            future = started(work)
        except RuntimeError:  # No thread can start while the interpreter exits.
            return work()
        if self.watchdog.wait(lambda seconds: bool(wait([future], seconds).done), timeout):
            return future.result()
        if timeout < math.inf and not self.watchdog.desk_hangs:
            raise TimeoutError(f"It took more than {timeout:.0f} seconds.")
        raise Unavailable(hangs, may_arrive=True)

    def _send_once(self, call: Call[Reply], seconds: float) -> Reply:
        timeout, sent_at = httpx.Timeout(seconds, connect=_CONNECT_SECONDS), time.monotonic()
        try:
            response = self._http.request(
                call.method, call.path, json=call.body, params=call.params, timeout=timeout
            )
        except httpx.RequestError as error:
            self.watchdog.note_failure(time.monotonic() - sent_at)
            raise Unavailable(
                f"The desk at {self.address.url} cannot be reached ({error}). "
                "Is it running, and is FEEDBACK_URL right?"
            ) from None
        if response.is_server_error:  # A proxy may have given up on the desk.
            self.watchdog.note_failure(time.monotonic() - sent_at)
        else:
            self.watchdog.note_reply(None if call.wait else time.monotonic() - sent_at)
        if not response.is_success:
            raise self._error_in(response)
        try:
            return call.read(response.json())
        except ValueError as error:  # This includes pydantic's errors.
            raise self._not_the_desk(response) from error

    def _error_in(self, response: httpx.Response) -> DeskError:
        if (problem := _problem_in(response)) is not None:
            return self._with_cure(error_from_problem(response.status_code, problem))
        if kind := _FROM_A_PROXY.get(response.status_code):
            return kind(f"{self.address.url} answered {response.status_code}.")
        return self._not_the_desk(response)

    def _not_the_desk(self, response: httpx.Response) -> Misconfigured:
        target = response.headers.get("location", "").partition("/api/v1")[0]
        said = f"with a redirect to {target}" if target else "and not as Feedback Desk does"
        return Misconfigured(
            f"{self.address.url} answered {response.status_code}, {said}. "
            "Set FEEDBACK_URL to the address that `feedback-desk serve` prints."
        )

    def _with_cure(self, error: DeskError) -> DeskError:
        """Add advice that only the client can give, since it knows the URL and the key's source."""
        if isinstance(error, Unauthorized):
            cure = f"FEEDBACK_API_KEY must hold a key of the desk at {self.address.url}."
        elif isinstance(error, Forbidden) and "` scope" in error.detail:
            cure = "Make a key that has it: feedback-desk createkey --name NAME --scopes a,b"
        else:
            return error
        return type(error)(f"{error.detail} {cure}", **error.extensions)


def _problem_in(response: httpx.Response) -> dict[str, Any] | None:
    """The desk's problem document, if any. Another server's 404 must not mean "no such event"."""
    try:
        problem = response.json()
    except ValueError:
        return None
    is_ours = isinstance(problem, dict) and str(problem.get("type")).startswith(PROBLEM_TYPE_PREFIX)
    return problem if is_ours else None


@cache
def _shared_connection(address: Address) -> Connection:
    return Connection(address)


# A child must not share its parent's sockets, or each would read the other's replies.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_shared_connection.cache_clear)


def retry_pauses(count: int) -> Iterator[float]:
    return (0.1 * 2**index * random.uniform(1, 1.5) for index in range(count))  # noqa: S311


class Watchdog:
    """Tells a desk that hangs from one that is slow, so that an agent waits only for a slow one.

    While a caller waits and nothing comes back, a cheap call probes the desk. If the probe goes
    unanswered too, the desk is taken to hang, and nobody waits for it again until it has answered.
    """

    def __init__(self, probe: Callable[[], object]) -> None:
        self.desk_hangs = False
        self._probe = probe
        self._lock = threading.Lock()
        self._is_probing = False
        self._replies = 0
        #: The time of the quickest reply, for a slow desk that was once wrongly taken to hang.
        self._latency = 0.0

    def note_reply(self, seconds: float | None) -> None:
        """`seconds` is None if the desk had been asked to hold its reply."""
        with self._lock:
            if seconds is not None:
                self._latency = seconds if self.desk_hangs else min(self._latency, seconds)
            self._replies += 1
            self.desk_hangs = False

    def note_failure(self, seconds: float) -> None:
        """A quick failure means that the desk is down, so further tries cost nothing."""
        if seconds < PROBE_AFTER_SECONDS:
            self.desk_hangs = False

    def wait(self, is_done: Callable[[float], bool], timeout: float) -> bool:
        """`is_done` blocks as `Event.wait` does.

        Returns False if the desk hangs or the time is up.
        """
        deadline, replies, quiet_ticks = time.monotonic() + timeout, self._replies, 0
        while not self.desk_hangs and (left := deadline - time.monotonic()) > 0:
            if is_done(min(_TICK_SECONDS, left)):
                return True
            # Ticks are counted instead of seconds, so that a freeze of this process is not blamed
            # on the desk.
            quiet_ticks = quiet_ticks + 1 if replies == self._replies else 0
            replies, quiet = self._replies, quiet_ticks * _TICK_SECONDS
            if quiet >= PROBE_AFTER_SECONDS:
                self._start_probing(hangs=quiet >= GIVE_UP_AFTER_SECONDS + 2 * self._latency)
        return is_done(0)

    def _start_probing(self, *, hangs: bool) -> None:
        # No thread can start while the interpreter exits.
        with self._lock, suppress(RuntimeError):
            self.desk_hangs |= hangs
            if not self._is_probing:
                threading.Thread(target=self._keep_probing, name="desk-probe", daemon=True).start()
                self._is_probing = True

    def _keep_probing(self) -> None:
        while True:
            with suppress(DeskError):
                self._probe()
            with self._lock:
                if not self.desk_hangs:
                    self._is_probing = False
                    return
            time.sleep(_SECONDS_BETWEEN_PROBES)
