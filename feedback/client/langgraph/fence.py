"""Checkpointers that stand between a run and the user's own, and hold back its writes."""

import copy
from collections.abc import Awaitable, Callable
from functools import wraps
from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver

from feedback.client.concurrency import in_thread
from feedback.client.resuming import HeldLease

_WRITES = ("put", "put_writes")
_LOADS = ("get_tuple",)


class FencedSaver(BaseCheckpointSaver[Any]):
    """Confirms the lease before each write, and after each load.

    After a load, because a process that froze just before it would otherwise wake, find the
    thread's next question, and answer that.
    """

    def __init__(self, inner: BaseCheckpointSaver[Any], lease: HeldLease) -> None:
        self._inner, self._lease = inner, lease
        # The base class defines every method, so `__getattr__` alone would not reach `inner`'s.
        for name, member in vars(BaseCheckpointSaver).items():
            if callable(member) and not name.startswith("_") and name != "with_allowlist":
                setattr(self, name, getattr(inner, name))
        self.serde = inner.serde
        for name in (*_WRITES, *_LOADS):
            is_write = name in _WRITES
            setattr(self, name, self._fence(getattr(inner, name), is_write))
            setattr(self, f"a{name}", self._fence_async(getattr(inner, f"a{name}"), is_write))

    def with_allowlist(self, extra_allowlist: Any) -> "FencedSaver":
        return FencedSaver(self._inner.with_allowlist(extra_allowlist), self._lease)

    def _fence(self, method: Callable[..., Any], is_write: bool) -> Callable[..., Any]:
        @wraps(method)  # LangGraph reads the signature to see which arguments it may pass.
        def fenced(*args: Any, **kwargs: Any) -> Any:
            if is_write:
                self._lease.confirm()
            result = method(*args, **kwargs)
            if not is_write:
                self._lease.confirm()
            return result

        return fenced

    def _fence_async(
        self, method: Callable[..., Awaitable[Any]], is_write: bool
    ) -> Callable[..., Awaitable[Any]]:
        @wraps(method)
        async def fenced(*args: Any, **kwargs: Any) -> Any:
            if is_write:
                await self._confirm()
            result = await method(*args, **kwargs)
            if not is_write:
                await self._confirm()
            return result

        return fenced

    async def _confirm(self) -> None:
        if not self._lease.is_trusted:
            await in_thread(self._lease.confirm)


def read_only(saver: BaseCheckpointSaver[Any]) -> BaseCheckpointSaver[Any]:
    def drop(config: Any, *_: Any) -> Any:
        return config

    async def adrop(config: Any, *_: Any) -> Any:
        return config

    quiet = copy.copy(saver)
    for name in _WRITES:
        setattr(quiet, name, drop)
        setattr(quiet, f"a{name}", adrop)
    return quiet
