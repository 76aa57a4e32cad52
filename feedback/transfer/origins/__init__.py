"""Where a file comes from, told by its columns, and what each origin's rows mean."""

from collections.abc import Iterable, Set
from functools import lru_cache
from typing import Protocol

from feedback.transfer.origins import langfuse, langsmith, ours
from feedback.transfer.origins.drafts import Draft
from feedback.transfer.reading.fields import Fields


class Origin(Protocol):
    """A module of this package."""

    NAME: str
    TITLE: str

    def knows(self, columns: Set[str]) -> bool: ...

    def read(self, row: Fields) -> Draft: ...


_ORIGINS: tuple[Origin, ...] = (ours, langsmith, langfuse)


def origin_of(columns: Iterable[str]) -> Origin | None:
    """`columns` are as `plain_name` spells them."""
    return _first_that_knows(frozenset(columns))


@lru_cache(maxsize=64)
def _first_that_knows(columns: frozenset[str]) -> Origin | None:
    return next((origin for origin in _ORIGINS if origin.knows(columns)), None)
