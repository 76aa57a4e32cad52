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
    if isinstance(value, list):
        items = ((value_html(item, masked, (*path, i)),) for i, item in enumerate(value))
        return format_html('<ol class="items">{}</ol>', format_html_join("", "<li>{}</li>", items))
    pairs = ((literal(key), value_html(item, masked, (*path, key))) for key, item in value.items())
    rows = format_html_join("", "<div><dt><bdi>{}</bdi></dt><dd>{}</dd></div>", pairs)
    return format_html('<dl class="pairs">{}</dl>', rows)


def _text(text: str, *, is_masked: bool) -> SafeString:
    if not text:
        return SafeString('<span class="aside">empty text</span>')
    core = text.strip(" \t\n")
    before, _, after = text.partition(core) if core else (text, "", "")
    parts: Iterable[str] = map(literal, core.split(MASK) if is_masked else [core])
    body = SafeString(_MASKED.join(parts))
    kind = SafeString(
        ' <span class="aside">text</span>' if _LOOKS_LIKE_JSON.fullmatch(text) else ""
    )
    return format_html(
        '<span class="text" dir="auto">{}{}{}</span>{}', _edge(before), body, _edge(after), kind
    )


def _edge(spaces: str) -> str:
    """White space at either end of a text is part of it, and would not be noticed."""
    return spaces and format_html('<span class="spaces">{}</span>', spaces.translate(_SPACES))
