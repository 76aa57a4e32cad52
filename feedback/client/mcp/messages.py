"""JSON-RPC messages as plain dictionaries, and the client's request that is being answered."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from mcp_types import PROTOCOL_VERSION_META_KEY, JSONRPCMessage

Message: TypeAlias = dict[str, Any]
Outlet: TypeAlias = Callable[[Message], None]

CALL_TOOL = "tools/call"
LIST_TOOLS = "tools/list"
DISCOVER = "server/discover"
LISTEN = "subscriptions/listen"
CANCELLED = "notifications/cancelled"
PROGRESS = "notifications/progress"

#: The prefix of the keys in `_meta` that the protocol keeps for itself.
_RESERVED = "io.modelcontextprotocol/"


@dataclass(frozen=True)
class Session:
    """What a grant can be limited to."""

    id: str | None
    #: Whether the operator or the client chose the id. Only then is it sure to outlast a restart.
    is_named: bool = False


@dataclass(eq=False)
class Caller:
    """One request of a client, and the way back for the messages that belong to it."""

    request: Message
    send: Outlet
    session: Session
    #: Those of the client's HTTP headers that repeat parts of the request.
    headers: Mapping[str, str] = field(default_factory=dict)
    #: The client has hung up without cancelling, so it will not get the reply.
    is_gone: bool = False
    _progress: float = 0

    @property
    def params(self) -> Message:
        return self.request.get("params") or {}

    def tell_waiting(self, text: str) -> None:
        """The steps are tiny, because the server's own progress must go on from the last one."""
        if (token := meta_of(self.params).get("progressToken")) is not None:
            self.pass_on(notification(PROGRESS, progressToken=token, progress=0, message=text))

    def pass_on(self, message: Message) -> None:
        """Send a message about a gated call, and keep its progress rising as the protocol asks."""
        progress = object_at(message, "params").get("progress")
        if message.get("method") == PROGRESS and isinstance(progress, int | float):
            self._progress = max(progress, round(self._progress + 0.0001, 4))
            message = with_params(message, progress=self._progress)
        self.send(message)

    def result(self, result: Message) -> Message:
        """A reply of the gateway's own, in the caller's generation of the protocol."""
        return {"result": result | ({"resultType": "complete"} if is_modern(self.params) else {})}

    def tool_reply(self, text: str, *, is_error: bool = True) -> Message:
        return self.result({"content": [text_block(text)], "isError": is_error})


def as_message(parsed: JSONRPCMessage) -> Message:
    """Only this is ever sent on, and never the client's own bytes.

    So a server cannot read a message differently from the gateway, as it might if a key came twice.
    """
    return parsed.model_dump(mode="json", exclude_unset=True)


def notification(method: str, **params: Any) -> Message:
    return {"jsonrpc": "2.0", "method": method, "params": params}


def error(code: int, text: str) -> Message:
    """A reply, still without its id."""
    return {"error": {"code": code, "message": text}}


def reply_to(request_id: Any, reply: Message) -> Message:
    return {"jsonrpc": "2.0", **reply, "id": request_id}


def text_block(text: str) -> Message:
    return {"type": "text", "text": text}


def object_at(holder: Any, *path: str) -> Message:
    """The object at a place, or an empty one if the peer sent anything else there."""
    for name in path:
        holder = holder.get(name) if isinstance(holder, dict) else None
    return holder if isinstance(holder, dict) else {}


def meta_of(params: Message | None) -> Message:
    return object_at(params, "_meta")


def with_params(message: Message, **changes: Any) -> Message:
    return message | {"params": object_at(message, "params") | changes}


def with_meta(holder: Message, changes: Message) -> Message:
    return holder | {"_meta": meta_of(holder) | changes}


def is_modern(params: Message | None) -> bool:
    """Whether a request is of the generation that began with 2026-07-28, and has no handshake."""
    return PROTOCOL_VERSION_META_KEY in meta_of(params)


def envelope_of(params: Message | None) -> Message:
    """The parameters that a request of the gateway's own needs, to go where the client's does."""
    if not is_modern(params):
        return {}
    return {"_meta": {k: v for k, v in meta_of(params).items() if k.startswith(_RESERVED)}}
