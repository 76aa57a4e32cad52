"""Carrying one person's edit over to a document that someone else has changed."""

from typing import Any

from feedback.client.documents import same

_MISSING: Any = object()


def merged(base: Any, mine: Any, theirs: Any) -> Any:
    """`theirs`, with each change from `base` to `mine`. Where both changed a place, mine holds."""
    if _agree(base, mine):
        return theirs
    versions = (base, mine, theirs)
    if all(isinstance(each, dict) for each in versions):
        places = {
            key: merged(*(each.get(key, _MISSING) for each in versions))
            for key in {**theirs, **mine}
        }
        return {key: value for key, value in places.items() if value is not _MISSING}
    # Once a list has gained or lost an item, nothing says which item is which.
    if all(isinstance(each, list) and len(each) == len(base) for each in versions):
        return list(map(merged, *versions))
    return mine


def _agree(one: Any, other: Any) -> bool:
    return one is other if one is _MISSING or other is _MISSING else same(one, other)
