"""HTTP to the desk, with typed errors and retries."""

import os
import random
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any, Protocol, Self
from urllib.parse import urlsplit

import httpx

from feedback.client.errors import Misconfigured, Unavailable, error_from_problem

DEFAULT_URL = "http://127.0.0.1:8000"
_TIMEOUT_SECONDS = 20.0
_CONNECT_SECONDS = 3.0
_LONGEST_PAUSE_SECONDS = 5.0
_PROXY_FAILURES = {502, 503, 504}


@dataclass(frozen=True)
class Call[Reply]:
    """One call to the API. Each is safe to repeat."""

    method: str
    path: str
    read: Callable[[Any], Reply]
    body: Any = None
    params: Mapping[str, Any] | None = None
    #: How long the desk has been asked to hold its reply.
    wait: float = 0
    tries: int = 4


@dataclass(frozen=True)
class Address:
    url: str
    api_key: str = field(repr=False)

    @classmethod
    def resolve(cls, url: str | None = None, api_key: str | None = None) -> Self:
        url = (url or os.environ.get("FEEDBACK_URL") or DEFAULT_URL).strip().rstrip("/")
        api_key = (api_key or os.environ.get("FEEDBACK_API_KEY") or "").strip()
        if urlsplit(url).scheme not in {"http", "https"}:
            raise Misconfigured(
                f"FEEDBACK_URL must start with http:// or https://, unlike {url!r}."
            )
        if not (api_key.isascii() and api_key.isprintable() and api_key):
            raise Misconfigured(
                "FEEDBACK_API_KEY does not hold a key. Make one: "
                "export FEEDBACK_API_KEY=$(feedback-desk createkey --name my-agent)"
            )
        return cls(url.removesuffix("/api/v1"), api_key)


class Line(Protocol):
    """A way to the desk: a `Connection`, or a `FakeDesk`."""

    def send[Reply](self, call: Call[Reply]) -> Reply: ...


#: While a `FakeDesk` is entered it is last in here, and takes every call of this process.
stand_ins: list[Line] = []


def connect(url: str | None = None, api_key: str | None = None) -> Line:
    """Looked up for each call, so that importing an agent needs no settings."""
    return stand_ins[-1] if stand_ins else _shared_connection(Address.resolve(url, api_key))


class Connection:
    """Safe to share between threads."""

    def __init__(self, address: Address) -> None:
        self.address = address

    @cached_property
    def _http(self) -> httpx.Client:
        return httpx.Client(
            base_url=f"{self.address.url}/api/v1",
            headers={"Authorization": f"Bearer {self.address.api_key}"},
            limits=httpx.Limits(max_connections=None),
        )

    def send[Reply](self, call: Call[Reply]) -> Reply:
        for pause in pauses(call.tries - 1):
            try:
                return self._send_once(call)
            except Unavailable as error:
                time.sleep(min(error.extensions.get("retry_after", pause), _LONGEST_PAUSE_SECONDS))
        return self._send_once(call)

    def _send_once[Reply](self, call: Call[Reply]) -> Reply:
        timeout = httpx.Timeout(_TIMEOUT_SECONDS + call.wait, connect=_CONNECT_SECONDS)
        try:
            response = self._http.request(
                call.method, call.path, json=call.body, params=call.params, timeout=timeout
            )
        except httpx.TransportError as error:
            raise Unavailable(
                f"The desk at {self.address.url} cannot be reached ({error}). "
                "Is it running, and is FEEDBACK_URL right?"
            ) from None
        return call.read(self._body_of(response))

    def _body_of(self, response: httpx.Response) -> Any:
        content_type = response.headers.get("content-type", "")
        if content_type.startswith("application/problem+json"):
            raise error_from_problem(response.status_code, response.json())
        if response.is_success and content_type.startswith("application/json"):
            return response.json()
        said = f"{self.address.url} answered {response.status_code}"
        if response.status_code in _PROXY_FAILURES:
            raise Unavailable(f"{said}.")
        raise Misconfigured(f"{said}, and not as Feedback Desk does. Check FEEDBACK_URL.")


@cache
def _shared_connection(address: Address) -> Connection:
    return Connection(address)


# A child must not share its parent's sockets, or each would read the other's replies.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_shared_connection.cache_clear)


def pauses(count: int) -> Iterator[float]:
    return (0.1 * 2**index * random.uniform(1, 1.5) for index in range(count))  # noqa: S311
