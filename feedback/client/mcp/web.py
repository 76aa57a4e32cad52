"""Serving clients over streamable HTTP.

A client that shakes hands gets a session, with a connection to the server of its own. Clients of
protocol 2026-07-28 have no sessions, and share one connection.
"""

import asyncio
import hmac
import logging
import secrets
import signal
import socket
import sys
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import uvicorn
from mcp.server.transport_security import (
    RequestBodyLimitMiddleware,
    TransportSecurityMiddleware,
    TransportSecuritySettings,
)
from mcp.shared.inbound import (
    MCP_NAME_HEADER,
    MCP_PROTOCOL_VERSION_HEADER,
    InboundLadderRejection,
    classify_inbound_request,
    find_duplicated_routing_header,
)
from mcp_types import (
    HEADER_MISMATCH,
    INVALID_REQUEST,
    PARSE_ERROR,
    jsonrpc_message_adapter,
)
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS
from pydantic import ValidationError
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import Receive, Scope, Send

from feedback.client.documents import digest_of
from feedback.client.errors import Misconfigured
from feedback.client.mcp.messages import (
    CANCELLED,
    Caller,
    Message,
    Session,
    as_message,
    error,
    is_modern,
    reply_to,
)
from feedback.client.mcp.options import Listener, Options, is_name
from feedback.client.mcp.relay import NO_BATCHES, Gateway, Relay
from feedback.client.mcp.streams import Stream

logger = logging.getLogger(__name__)

PATH = "/mcp"
MOST_SESSIONS = 100
_SESSION_ID = "mcp-session-id"
_NAMED_SESSION = "feedback-session"
_MOST_BODY_BYTES = 32 * 1024 * 1024
_MOST_UNSENT_MESSAGES = 1000
_IDLE_SECONDS = 3600
_DRAIN_SECONDS = 20


class _Refusal(Exception):
    def __init__(self, status: int, text: str, code: int = INVALID_REQUEST) -> None:
        self.status, self.reply = status, error(code, text)


class _Client:
    """A client that has shaken hands."""

    def __init__(self, gateway: Gateway) -> None:
        self.id = secrets.token_urlsafe(24)
        self.relay = gateway.connect(self.send_unrelated)
        self.seen_at = time.monotonic()
        self.listening: Stream | None = None
        self._unsent: deque[Message] = deque(maxlen=_MOST_UNSENT_MESSAGES)

    @property
    def is_idle(self) -> bool:
        return not self.relay.is_busy and not (self.listening and self.listening.is_open)

    def send_unrelated(self, message: Message) -> None:
        if self.listening and self.listening.is_open:
            self.listening.put(message)
        else:
            self._unsent.append(message)

    def listen(self) -> Stream:
        if self.listening:
            self.listening.end()
        self.listening = Stream()
        while self._unsent:
            self.listening.put(self._unsent.popleft())
        return self.listening


class Door:
    """The ASGI application."""

    def __init__(self, gateway: Gateway, listener: Listener) -> None:
        self._gateway, self._token = gateway, listener.token
        self._security = TransportSecurityMiddleware(_security_for(listener))
        self._admitted = RequestBodyLimitMiddleware(self._serve, _MOST_BODY_BYTES)
        self._clients: dict[str, _Client] = {}
        self._shared: Relay | None = None
        self._closing: set[asyncio.Task[None]] = set()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        refusal = await self._security.validate_request(request, is_post=request.method == "POST")
        await (refusal or self._refusal_of(request) or self._admitted)(scope, receive, send)

    async def end_idle_sessions(self) -> None:
        """Many clients never end their sessions, and each session may hold a process."""
        while True:
            await asyncio.sleep(60)
            for client in list(self._clients.values()):
                if not client.is_idle:
                    client.seen_at = time.monotonic()
                elif time.monotonic() - client.seen_at > _IDLE_SECONDS:
                    self._end(client)

    def _refusal_of(self, request: Request) -> Response | None:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        is_right = hmac.compare_digest(token.strip().encode(), self._token.encode())
        if self._token and not (is_right and scheme.lower() == "bearer"):
            said = "Send the gateway's token, as Authorization: Bearer TOKEN."
            return Response(said, 401, {"WWW-Authenticate": "Bearer"})
        if request.scope["path"].rstrip("/") != PATH:
            return Response(f"The gateway is at {PATH}.", 404)
        if request.method not in {"POST", "GET", "DELETE"} or (
            request.method != "POST" and _SESSION_ID not in request.headers
        ):
            return Response(status_code=405, headers={"Allow": "POST"})
        return None

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, message = Request(scope, receive), {}
        try:
            if request.method == "POST":
                message = _message_in(await request.body())
                await self._post(request, message, send)
            elif request.method == "GET":
                await self._client_of(request).listen().serve(request, send, {}, is_eager=True)
            else:
                self._end(self._client_of(request))
                await Response()(scope, receive, send)
        except _Refusal as refusal:
            body = reply_to(message.get("id") if "method" in message else None, refusal.reply)
            await JSONResponse(body, refusal.status)(scope, receive, send)
        except ClientDisconnect:
            pass

    async def _post(self, request: Request, message: Message, send: Send) -> None:
        method, version = message.get("method"), request.headers.get(MCP_PROTOCOL_VERSION_HEADER)
        is_request = method is not None and "id" in message
        is_sessionless = method != "initialize" and (
            is_modern(message.get("params")) or version not in {None, *HANDSHAKE_PROTOCOL_VERSIONS}
        )
        if is_request and is_sessionless:
            return await self._exchange_without_session(request, message, send)
        if is_request:
            return await self._exchange_in_session(request, message, send)
        if not is_sessionless:
            self._client_of(request).relay.take(message)
        elif method not in {None, CANCELLED}:  # The id in either could be another client's.
            self._shared_relay().take(message)
        return await Response(status_code=202)(request.scope, request.receive, send)

    async def _exchange_without_session(
        self, request: Request, message: Message, send: Send
    ) -> None:
        _check_headers(request, message)
        repeated = {
            name: value
            for name, value in request.headers.items()
            if name == MCP_NAME_HEADER or name.startswith("mcp-param-")
        }
        stream = Stream(maps_errors_to_statuses=True)
        caller = Caller(message, stream.put, self._session_of(request, None), repeated)
        answering = self._shared_relay().start(caller)
        answering.add_done_callback(lambda _: stream.end())
        try:
            await stream.serve(request, send, {})
        finally:
            answering.cancel()  # In this generation, a client cancels by hanging up.

    async def _exchange_in_session(self, request: Request, message: Message, send: Send) -> None:
        is_first = message["method"] == "initialize"
        self._session_of(request, None)  # A bad name is refused before a process starts for it.
        client, stream = self._new_client() if is_first else self._client_of(request), Stream()

        def send_related(related: Message) -> None:
            if stream.is_open:
                stream.put(related)
            elif "method" in related:
                client.send_unrelated(related)

        caller = Caller(message, send_related, self._session_of(request, client))
        client.relay.start(caller).add_done_callback(lambda _: stream.end())
        try:
            await stream.serve(request, send, {_SESSION_ID: client.id})
        finally:
            caller.is_gone = True
            if is_first and not stream.has_sent_a_result:
                self._end(client)

    def _session_of(self, request: Request, client: _Client | None) -> Session:
        named = request.headers.get(_NAMED_SESSION)
        if named is not None and not is_name(named):
            raise _Refusal(400, "The header Feedback-Session must hold a short, printable name.")
        if name := self._gateway.options.session or named:
            return Session(name, is_named=True)
        # Whoever knows a session's id can act in it, so the desk is shown only a digest.
        return Session(digest_of(client.id)[:16] if client else None)

    def _shared_relay(self) -> Relay:
        if self._shared is None or self._shared.upstream.ended.done():
            relay = self._shared = self._gateway.connect(None)
            relay.upstream.ended.add_done_callback(lambda _: self._close(relay))
        return self._shared

    def _new_client(self) -> _Client:
        if len(self._clients) >= MOST_SESSIONS:
            if not (idle := [each for each in self._clients.values() if each.is_idle]):
                raise _Refusal(503, f"The gateway has {MOST_SESSIONS} sessions. Try again later.")
            self._end(min(idle, key=lambda each: each.seen_at))
        client = _Client(self._gateway)
        self._clients[client.id] = client
        client.relay.upstream.ended.add_done_callback(lambda _: self._end(client))
        return client

    def _client_of(self, request: Request) -> _Client:
        if _SESSION_ID not in request.headers:
            raise _Refusal(400, "Send `initialize` first, and then the Mcp-Session-Id it gives.")
        if (client := self._clients.get(request.headers[_SESSION_ID])) is None:
            raise _Refusal(404, "This session has ended. Send `initialize` again.")
        client.seen_at = time.monotonic()
        return client

    def _end(self, client: _Client) -> None:
        if self._clients.pop(client.id, None):
            if client.listening:
                client.listening.end()
            self._close(client.relay)

    def _close(self, relay: Relay) -> None:
        relay.abandon()
        self._closing.add(task := asyncio.create_task(relay.close(_DRAIN_SECONDS)))
        task.add_done_callback(self._closing.discard)


def _security_for(listener: Listener) -> TransportSecuritySettings:
    """Without a token, these checks are what keeps a web page from calling the gateway."""
    own = {"127.0.0.1", "localhost", "[::1]", _in_a_url(listener.host)}
    hosts = [*own, *(f"{host}:*" for host in own)]
    return TransportSecuritySettings(
        allowed_hosts=hosts, validate_host=not listener.token, allowed_origins=[*listener.origins]
    )


def _in_a_url(host: str) -> str:
    return f"[{host}]" if ":" in host else host


def _message_in(body: bytes) -> Message:
    if body.lstrip().startswith(b"["):
        raise _Refusal(400, NO_BATCHES)
    try:
        return as_message(jsonrpc_message_adapter.validate_json(body))
    except ValidationError as faults:
        if faults.errors()[0]["type"] == "json_invalid":
            raise _Refusal(400, "The body is not JSON.", PARSE_ERROR) from None
        raise _Refusal(400, "The body is not a JSON-RPC message.") from None


def _check_headers(request: Request, message: Message) -> None:
    """A proxy in front may have acted on the headers, so they must say what the body says."""
    if twice := find_duplicated_routing_header(request.headers.items()):
        raise _Refusal(400, f"The header {twice} came twice.", HEADER_MISMATCH)
    # Which versions are supported is for the server to say.
    versions = [request.headers.get(MCP_PROTOCOL_VERSION_HEADER, "")]
    verdict = classify_inbound_request(
        message, headers=request.headers, supported_modern_versions=versions
    )
    if isinstance(verdict, InboundLadderRejection):
        raise _Refusal(400, verdict.message, verdict.code)


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """The gateway takes the signals itself, to answer its open calls before it stops."""
        yield


async def serve_http(options: Options, listener: Listener) -> int:
    """Returns the exit status, after SIGTERM or Ctrl-C."""
    host, gateway, told_to_stop = _in_a_url(listener.host), Gateway(options), asyncio.Event()
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        bound = socket.create_server((listener.host, listener.port), family=family)
    except OSError as failure:
        raise Misconfigured(f"Cannot listen on {host}:{listener.port}: {failure}") from None
    # Without this, a reply's second packet waits 40 ms for the first one's acknowledgement.
    bound.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with suppress(NotImplementedError):  # Windows has no such handlers.
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, told_to_stop.set)
    door = Door(gateway, listener)
    config = uvicorn.Config(
        door, lifespan="off", ws="none", log_config=None, timeout_graceful_shutdown=_DRAIN_SECONDS
    )
    server = _Server(config)
    serving = asyncio.create_task(server.serve([bound]))
    sweeping = asyncio.create_task(door.end_idle_sessions())
    url = f"http://{host}:{bound.getsockname()[1]}{PATH}"
    print(f"The gateway is running, at {url}", file=sys.stderr, flush=True)  # noqa: T201
    await told_to_stop.wait()
    server.should_exit = True
    sweeping.cancel()
    await gateway.close(_DRAIN_SECONDS)
    await asyncio.wait([serving], timeout=1)
    return 0
