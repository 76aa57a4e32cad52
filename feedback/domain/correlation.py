"""The ids that every log line carries, for as long as one piece of work lasts."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from types import MappingProxyType

current: ContextVar[Mapping[str, object]] = ContextVar("ids", default=MappingProxyType({}))


@contextmanager
def labelled(**ids: object) -> Iterator[None]:
    """Add ids to each log line. Pass no user's data, because a log line cannot be erased."""
    token = current.set({**current.get(), **ids})
    try:
        yield
    finally:
        current.reset(token)
