"""JSON values as tables and literal text."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from feedback.client.documents import Path, same
from feedback.client.masks import MASK
from reviews.console.display.diffs import added, difference, removed
from reviews.console.display.text import json_text, literal

_DEEPEST_TABLE = 3
_MOST_COLUMNS = 4
_LOOKS_LIKE_JSON = re.compile(r"true|false|null|-?\d+(\.\d+)?")
_SPACES = str.maketrans({" ": "·", "\t": "→", "\n": "↵\n"})
_MASKED = '<span class="masked" title="The agent keeps the real value">masked</span>'


@dataclass(frozen=True)
class Row:
    name: str
    html: SafeString
    changed: bool = False


def rows_of(
    args: dict[str, Any], masked: Collection[Path] = (), edited: dict[str, Any] | None = None
) -> list[Row]:
    """A row for each argument, showing what an edit does to it."""
    after = args if edited is None else edited
    rows = []
    for name in {**args, **after}:
        if name not in after:
            rows.append(Row(name, removed(args[name]), changed=True))
        elif name not in args:
            rows.append(Row(name, added(after[name]), changed=True))
        elif same(args[name], after[name]):
            rows.append(Row(name, value_html(args[name], masked, (name,))))
        else:
            rows.append(Row(name, difference(args[name], after[name]), changed=True))
    return rows


def value_html(value: Any, masked: Collection[Path] = (), path: Path = ()) -> SafeString:
    if isinstance(value, str):
        return _text(value, is_masked=path in masked)
    if not isinstance(value, dict | list) or not value:
        return format_html('<code class="scalar">{}</code>', json_text(value))
    if len(path) > _DEEPEST_TABLE:
        return format_html('<pre class="json">{}</pre>', json_text(value))
    if isinstance(value, list) and _are_records(value):
        return _records(value, masked, path)
    if isinstance(value, list):
        items = ((value_html(item, masked, (*path, i)),) for i, item in enumerate(value))
        return format_html('<ol class="items">{}</ol>', format_html_join("", "<li>{}</li>", items))
    pairs = ((literal(key), value_html(item, masked, (*path, key))) for key, item in value.items())
    rows = format_html_join("", "<div><dt><bdi>{}</bdi></dt><dd>{}</dd></div>", pairs)
    return format_html('<dl class="pairs">{}</dl>', rows)


def _are_records(value: list[Any]) -> bool:
    """Whether these are small, flat objects that all have the same keys."""
    if not all(isinstance(item, dict) for item in value):
        return False
    is_flat = not any(isinstance(cell, dict | list) for item in value for cell in item.values())
    is_uniform = all(item.keys() == value[0].keys() for item in value)
    return is_flat and is_uniform and 0 < len(value[0]) <= _MOST_COLUMNS


def _records(records: list[dict[str, Any]], masked: Collection[Path], path: Path) -> SafeString:
    def cells(index: int) -> SafeString:
        values = (value_html(records[index][k], masked, (*path, index, k)) for k in records[0])
        return format_html_join("", "<td>{}</td>", zip(values))

    heads = format_html_join("", '<th scope="col">{}</th>', zip(map(literal, records[0])))
    rows = format_html_join("", "<tr>{}</tr>", zip(map(cells, range(len(records)))))
    return format_html('<table class="records"><tr>{}</tr>{}</table>', heads, rows)


def _text(text: str, *, is_masked: bool) -> SafeString:
    if not text:
        return SafeString('<span class="aside">empty text</span>')
    core = text.strip(" \t\n")
    before, _, after = text.partition(core) if core else (text, "", "")
    parts: Iterable[str] = map(literal, core.split(MASK) if is_masked else [core])
    body = SafeString(_MASKED.join(parts))
    classes = "text quoted" if _LOOKS_LIKE_JSON.fullmatch(text) else "text"
    html = '<span class="{}" dir="auto">{}{}{}</span>'
    return format_html(html, classes, _edge(before), body, _edge(after))


def _edge(spaces: str) -> str:
    """White space at either end of a text is part of it, and would not be noticed."""
    return spaces and format_html('<span class="spaces">{}</span>', spaces.translate(_SPACES))
