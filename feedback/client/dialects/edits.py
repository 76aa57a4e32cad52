"""What a reviewer may change in a tool call's arguments."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

from feedback.client.dialects.schemas import UNCHECKABLE, faults_against
from feedback.client.dialects.shapes import Shape
from feedback.client.documents import Path, differences, dotted, json_type, same, value_at, walk
from feedback.client.errors import Invalid
from feedback.client.masks import MASK

Fault: TypeAlias = tuple[Path, str]


def check_edit(
    args: dict[str, Any], edited: Any, schema: dict[str, Any] | None, masked: Sequence[Path]
) -> None:
    if not isinstance(edited, dict):
        raise Invalid.field("value", "must be an object that holds the new arguments")
    faults = (
        list(_name_faults(args, edited, schema))
        or list(_mask_faults(args, edited, masked))
        or list(_type_faults(args, edited, (), Shape(schema)))
        or list(_schema_faults(args, edited, schema, masked))
    )
    if faults:
        raise Invalid.fields((dotted("value", *path), cause) for path, cause in faults)


def _name_faults(
    args: dict[str, Any], edited: dict[str, Any], schema: dict[str, Any] | None
) -> Iterator[Fault]:
    """An argument may be added or left out only if the tool's own schema declares it."""
    declared = (schema or {}).get("properties")
    declared = declared if isinstance(declared, dict) else {}
    for name in edited:
        if name not in args and name not in declared:
            yield (name,), "is not an argument of this call; an edit changes only the arguments"
    for name in args:
        if name not in edited and name not in declared:
            yield (name,), "is missing; an edit holds all of the arguments"


def _mask_faults(args: Any, edited: Any, masked: Sequence[Path]) -> Iterator[Fault]:
    for path in masked:
        try:
            kept = same(value_at(args, path), value_at(edited, path))
        except LookupError:
            kept = False
        if not kept:
            yield path, "is masked, so it cannot be edited, moved or removed"
    yield from _copied_masks(args, edited) if masked else ()


def _copied_masks(args: Any, edited: Any) -> Iterator[Fault]:
    """Only the original masks are refilled, so a copied mask would reach the tool as plain text."""
    as_given = {path: value for path, value in walk(args) if isinstance(value, str)}
    for path, value in walk(edited):
        if isinstance(value, str) and MASK in value and as_given.get(path) != value:
            yield path, f"must not hold {MASK}: the tool would get that text, not the secret"


def _type_faults(before: Any, after: Any, path: Path, shape: Shape) -> Iterator[Fault]:
    """A value keeps its type, unless the tool's schema names the new one."""
    if before is None:
        return
    if json_type(before) != json_type(after):
        if not shape.names_type_of(after):
            yield path, f"must stay of type {json_type(before)}, not become {json_type(after)}"
    elif isinstance(before, dict):
        for key in (key for key in before if key in after):
            yield from _type_faults(before[key], after[key], (*path, key), shape.at(key))
    elif isinstance(before, list) and before:
        # Items may be added, removed and reordered, so each only has to resemble one of the old
        # items.
        examples = {json_type(item): item for item in before}
        for index, item in enumerate(after):
            if index < len(before) and json_type(before[index]) == json_type(item):
                like = before[index]
            else:
                like = examples.get(json_type(item), before[0])
            if not any(same(item, old) for old in before[index : index + 2]):
                yield from _type_faults(like, item, (*path, index), shape.at(index))


def _schema_faults(
    args: Any, edited: Any, schema: dict[str, Any] | None, masked: Sequence[Path]
) -> Iterator[Fault]:
    """The faults that the edit introduced.

    A mask need not fit the schema, as its real value did.
    """
    if schema is None:
        return
    changed = {path[0] for path in differences(args, edited)}
    faults = [
        (path, cause)
        for path, cause in faults_against(schema, edited)
        if not path or path[0] in changed
    ]
    inherited = set(faults_against(schema, args)) - {UNCHECKABLE} if faults else set()
    for path, cause in faults:
        # Replacing one wrong amount with another gives the same fault, but the edit is still to
        # blame.
        may_stay = not path or any(each[: len(path)] == path for each in masked)
        if (path, cause) not in inherited or not (
            may_stay or same(value_at(args, path), value_at(edited, path))
        ):
            yield path, cause
