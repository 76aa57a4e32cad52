"""How one graph is supervised and resumed."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, get_args

from langchain_core.runnables import RunnableConfig
from langgraph.types import Interrupt

from feedback.client.documents import to_json
from feedback.client.errors import Misconfigured
from feedback.client.manager import SyncFeedbackManager
from feedback.client.masks import names_credential
from feedback.client.resuming import HasThreads, ThreadDesk
from feedback.client.resuming.options import BaseOptions
from feedback.client.wire.provenance import MAX_MESSAGES

if TYPE_CHECKING:
    from langgraph_xai import XAIRuntime

OnNewInput = Literal["withdraw", "refuse"]
OnUnreachable = Literal["spool", "raise"]

LAST_MESSAGES = 6


@dataclass(frozen=True, kw_only=True)
class Options(BaseOptions):
    describe: Callable[[Interrupt, Any], Mapping[str, Any] | None] | None = None
    carry: Sequence[str] = ()
    context: Callable[[dict[str, Any]], Any] | None = None
    result: Callable[[Any], Any] | None = None
    on_new_input: OnNewInput = "withdraw"
    on_unreachable: OnUnreachable = "spool"
    lease_timeout: float = 60
    manager: HasThreads | None = None
    xai_runtime: "XAIRuntime | None" = None
    last_messages: int = LAST_MESSAGES

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.carry, str):
            raise Misconfigured("`carry` takes a list, not one string.")
        for option, kind in (("on_new_input", OnNewInput), ("on_unreachable", OnUnreachable)):
            if getattr(self, option) not in get_args(kind):
                raise Misconfigured(f"`{option}` must be one of {get_args(kind)}.")
        if secret := next(filter(names_credential, self.carry), None):
            raise Misconfigured(
                f"`carry` would store {secret!r} in the desk. Carry an id instead, and look the "
                "secret up in the `context` function."
            )
        if type(self.last_messages) is not int or not 0 <= self.last_messages <= MAX_MESSAGES:
            raise Misconfigured(f"`last_messages` must be a number from 0 to {MAX_MESSAGES}.")

    @property
    def desk(self) -> ThreadDesk:
        return (self.manager or SyncFeedbackManager())._threads

    def carried_from(self, configurable: Mapping[str, Any], context: Any) -> dict[str, Any]:
        """What LangGraph does not restore on resume, and the author asked us to keep."""
        fields = context if isinstance(context, Mapping) else _attributes(context, self.carry)
        kept = {
            part: {name: to_json(values[name]) for name in self.carry if name in values}
            for part, values in (("configurable", configurable), ("context", fields))
        }
        return {part: values for part, values in kept.items() if values}

    def context_from(self, carried: Mapping[str, Any]) -> Any:
        if self.context is None:
            return carried.get("context")
        return self.context({**carried.get("configurable", {}), **carried.get("context", {})})


def _attributes(source: Any, names: Sequence[str]) -> dict[str, Any]:
    return {name: getattr(source, name) for name in names if hasattr(source, name)}


def thread_config(thread_id: str, **configurable: Any) -> RunnableConfig:
    return {"configurable": {"thread_id": thread_id, **configurable}}
