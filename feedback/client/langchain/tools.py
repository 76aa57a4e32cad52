"""`capture_tool_feedback`: the callback handler's work, around a call of your own."""

import inspect
import time
import uuid
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, TypeVar, cast

from langchain_core.runnables.config import var_child_runnable_config

from feedback.client.contexts import as_ids, ids_in
from feedback.client.documents import to_json
from feedback.client.langchain.reports import (
    FailureSite,
    Reporter,
    category_of,
    is_control_flow,
    message_of,
    never_raising,
)
from feedback.client.manager import AnyManager
from feedback.client.wire.events import ExecutionContext

F = TypeVar("F", bound=Callable[..., Any])

# When each open block began, innermost last. One capture may be open in many tasks at once.
_entered_at: ContextVar[tuple[int, ...]] = ContextVar("feedback_captures", default=())


class capture_tool_feedback:  # noqa: N801 - it reads as a function
    """A decorator, or a context manager, sync or async. The error is recorded, and raised on.

    `operation` defaults to the decorated function's name. Within a graph, the thread and node are
    found by themselves.
    """

    def __init__(
        self,
        manager: AnyManager | None = None,
        *,
        operation: str | None = None,
        tool_call_id: str | None = None,
        execution_context: ExecutionContext | Mapping[str, Any] | None = None,
    ) -> None:
        self._reporter, self._operation = Reporter(manager), operation
        context = ExecutionContext.from_input(to_json(execution_context or {}))
        self._context = context.model_dump(exclude_defaults=True)
        self._context |= as_ids({"tool_call_id": tool_call_id})
        self._reporter.send_leftovers()

    def __enter__(self) -> None:
        _entered_at.set((*_entered_at.get(), time.monotonic_ns()))

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        # A generator can be closed from another context than the one that ran it.
        *outer, since = _entered_at.get() or (0,)
        _entered_at.set(tuple(outer))
        if error is not None:
            self._record(error, since, "tool", None)

    async def __aenter__(self) -> None:
        self.__enter__()

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.__exit__(kind, error, traceback)

    def __call__(self, function: F) -> F:
        @contextmanager
        def watching(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Iterator[None]:
            since = time.monotonic_ns()
            try:
                yield
            except BaseException as error:
                name = getattr(function, "__name__", type(function).__name__)
                self._record(error, since, name, _by_name(function, args, kwargs))
                raise

        return cast(F, wraps(function)(_within(watching, function)))

    def _record(self, error: BaseException, since: int, name: str, arguments: Any) -> None:
        with never_raising():
            is_no_failure = is_control_flow(error) or isinstance(error, GeneratorExit)
            if is_no_failure or self._reporter.has_reported(error, since=since):
                return
            self._reporter.mark(error)
            context = ids_in(var_child_runnable_config.get() or {}) | self._context
            call_id = context.get("tool_call_id") or str(uuid.uuid4())
            place = FailureSite(
                "tool", "tool_call", call_id, self._operation or name, context, arguments
            )
            kind = type(error).__name__
            self._reporter.report(place, category_of(error), kind, message_of(error))


def _by_name(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    try:
        return inspect.signature(function).bind_partial(*args, **kwargs).arguments
    except (TypeError, ValueError):
        return kwargs


def _within(
    block: Callable[..., AbstractContextManager[None]], function: Callable[..., Any]
) -> Callable[..., Any]:
    """Wrap the function, keeping its kind, so that all of its work is done within the block."""

    def call(*args: Any, **kwargs: Any) -> Any:
        with block(args, kwargs):
            return function(*args, **kwargs)

    async def acall(*args: Any, **kwargs: Any) -> Any:
        with block(args, kwargs):
            return await function(*args, **kwargs)

    def generate(*args: Any, **kwargs: Any) -> Any:
        with block(args, kwargs):
            return (yield from function(*args, **kwargs))

    async def agenerate(*args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        with block(args, kwargs):
            async for item in function(*args, **kwargs):
                yield item

    if inspect.isasyncgenfunction(function):
        return agenerate
    if inspect.isgeneratorfunction(function):
        return generate
    return acall if inspect.iscoroutinefunction(function) else call
