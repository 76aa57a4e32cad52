"""A three-way merge of one person's edit into a document that someone else has changed."""

from collections import Counter
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from typing import Any

from feedback.client.documents import compact, same

_MISSING: Any = object()


def merged(base: Any, mine: Any, theirs: Any) -> Any:
    """Apply each change from `base` to `mine` to `theirs`.

    Where both changed a place, mine wins.
    """
    if _agree(base, mine):
        return theirs
    if _agree(base, theirs) or _agree(mine, theirs):
        return mine
    versions = (base, mine, theirs)
    if all(isinstance(each, dict) for each in versions):
        places = {
            key: merged(*(each.get(key, _MISSING) for each in versions))
            for key in {**theirs, **mine}
        }
        return {key: value for key, value in places.items() if value is not _MISSING}
    if all(isinstance(each, list) for each in versions):
        return _merged_list(*versions)
    return mine


@dataclass
class _ListEdit:
    #: What became of each of the list's items.
    items: list[Any] = field(default_factory=list)
    #: New items, by the index that they come before.
    added: dict[int, list[Any]] = field(default_factory=dict)
    #: The indexes where a run of items was replaced by more or fewer, so they cannot be paired.
    unclear: set[int] = field(default_factory=set)


def _edit_of(before: list[Any], after: list[Any]) -> _ListEdit:
    edit = _ListEdit()
    matcher = SequenceMatcher(None, [*map(compact, before)], [*map(compact, after)])
    for _, start, end, new_start, new_end in matcher.get_opcodes():
        new = after[new_start:new_end]
        if len(new) == end - start:
            edit.items += new
        else:
            edit.items += [_MISSING] * (end - start)
            edit.added[start] = new
            edit.unclear |= set(range(start, end) if new else ())
    return edit


def _merged_list(base: list[Any], mine: list[Any], theirs: list[Any]) -> list[Any]:
    my, their = _edit_of(base, mine), _edit_of(base, theirs)
    for index in my.unclear | their.unclear:
        # Both versions of such an item would be kept, and one thing would be paid for twice.
        if not _agree(base[index], my.items[index]) and not _agree(base[index], their.items[index]):
            return mine
    items = []
    for index in range(len(base) + 1):
        by_them = their.added.get(index, [])
        known = {compact(item) for item in by_them}
        items += by_them + [item for item in my.added.get(index, []) if compact(item) not in known]
        if index < len(base):
            items.append(merged(base[index], my.items[index], their.items[index]))
    items = [item for item in items if item is not _MISSING]
    # Both may have added or moved the same item, to different places.
    most = _counts(mine) | _counts(theirs)
    is_doubled = any(count > max(most[item], 1) for item, count in _counts(items).items())
    return mine if is_doubled else items


def _counts(items: list[Any]) -> Counter[str]:
    return Counter(map(compact, items))


def _agree(one: Any, other: Any) -> bool:
    return one is other if one is _MISSING or other is _MISSING else same(one, other)
