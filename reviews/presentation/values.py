"""JSON values as tables, code and literal text."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from feedback.client.documents import Path, differences, dotted, same, value_at
from feedback.client.masks import MASK
from reviews.presentation.diffs import added, compared, difference, removed, versions_in
from reviews.presentation.excerpts import Excerpt, is_long, unit_of
from reviews.presentation.highlighting import JSON, SHELL, highlighted, language_of, languages_in
from reviews.presentation.text import json_text, literal, literal_command

_DEEPEST_TABLE = 3
_MOST_COLUMNS = 4
_MOST_PLACES_LISTED = 200
_LOOKS_LIKE_JSON = re.compile(r"true|false|null|-?\d+(\.\d+)?")
_SPACES = str.maketrans({" ": "·", "\t": "→", "\n": "↵\n"})
_MASKED = '<span class="masked" title="The agent keeps the real value">masked</span>'


@dataclass(frozen=True)
class ValueRow:
    name: str
    html: SafeString
    changed: bool = False


def rows_of(
    args: dict[str, Any],
    masked: Collection[Path] = (),
    edited: dict[str, Any] | None = None,
    *,
    excerpts: dict[str, Any] | None = None,
    tool: str = "",
) -> list[ValueRow]:
    """A row for each argument, showing what an edit does to it.

    `excerpts` stands in for `args` where that is too long. What an edit changes is never left out.
    """
    after, shown = args if edited is None else edited, args if excerpts is None else excerpts
    kept = {
        n: v for n, v in shown.items() if n in after and (after is args or same(args[n], after[n]))
    }
    languages = languages_in(after, tool)
    unchanged, rows = dict(_members(kept, masked, (), languages)), []
    for name in {**args, **after}:
        if name in kept:
            rows += [unchanged[name]] if name in unchanged else []
        elif name not in after:
            rows.append(ValueRow(name, removed(args[name]), changed=True))
        elif name not in args:
            rows.append(ValueRow(name, added(after[name]), changed=True))
        elif not same(args[name], after[name]):
            rows += _changes(name, args[name], after[name], languages.get(name))
            if isinstance(shown.get(name), Excerpt):
                rows.append(ValueRow(f"{name}, as asked", value_html(shown[name], masked, (name,))))
    return rows


def _changes(name: str, before: Any, after: Any, language: str | None) -> list[ValueRow]:
    """In a long value, each changed place gets a row of its own."""
    if isinstance(before, str) and isinstance(after, str):
        html = difference(before, after, language or language_of(after.strip(), name))
        return [ValueRow(name, html, changed=True)]
    places = [*islice(differences(before, after), _MOST_PLACES_LISTED)] if is_long(before) else []
    if not 0 < len(places) < _MOST_PLACES_LISTED:
        places = [()]
    return [
        ValueRow(dotted(name, *path), _change(before, after, path), changed=True) for path in places
    ]


def _change(before: Any, after: Any, path: Path) -> SafeString:
    old, new = (value_at(each, path[:-1]) for each in (before, after))
    if path and isinstance(old, dict) and (path[-1] in old) != (path[-1] in new):
        return removed(old[path[-1]]) if path[-1] in old else added(new[path[-1]])
    return difference(value_at(before, path), value_at(after, path))


def value_html(
    value: Any, masked: Collection[Path] = (), path: Path = (), language: str | None = None
) -> SafeString:
    if isinstance(value, Excerpt):
        start = _laid_out(value.shown, masked, path, language, start=value.start)
        return format_html("{}{}", start, fold_of(value))
    if isinstance(value, str) or (
        isinstance(value, dict | list) and value and len(path) <= _DEEPEST_TABLE
    ):
        return _laid_out(value, masked, path, language)
    if isinstance(value, dict | list) and value:
        return format_html('<pre class="json">{}</pre>', json_html(value))
    return format_html('<code class="scalar">{}</code>', json_text(value))


def json_html(document: Any) -> SafeString:
    return SafeString(highlighted(json_text(document), JSON, literal))


def fold_of(excerpt: Excerpt) -> str:
    """The link to what an excerpt leaves out."""
    unit = unit_of(excerpt.shown)
    count = f"{excerpt.left:,} more {unit}{'' if excerpt.left == 1 else 's'}"
    html = '<p class="fold"><strong>{}</strong> <a href="{}">Read on</a></p>'
    return format_html(html, count, excerpt.url) if excerpt.left else ""


def _laid_out(
    value: Any, masked: Collection[Path], path: Path, language: str | None, *, start: int = 0
) -> SafeString:
    if isinstance(value, str):
        name = next((step for step in reversed(path) if isinstance(step, str)), "")
        return _text(value, name, language, is_masked=path in masked)
    if isinstance(value, list) and _are_records(value):
        return _records(value, masked, path, start)
    if isinstance(value, list):
        items = ((value_html(v, masked, (*path, i)),) for i, v in enumerate(value, start))
        listed = format_html_join("", "<li>{}</li>", items)
        return format_html('<ol class="items" start="{}">{}</ol>', start + 1, listed)
    members = _members(value, masked, path, languages_in(value))
    pairs = ((literal(row.name), row.html) for _, row in members)
    rows = format_html_join("", "<div><dt><bdi>{}</bdi></dt><dd>{}</dd></div>", pairs)
    return format_html('<dl class="pairs">{}</dl>', rows)


def _members(
    members: dict[str, Any], masked: Collection[Path], path: Path, languages: dict[str, str]
) -> Iterator[tuple[str, ValueRow]]:
    """Each key with its row. An old text and its new version share one row, under the old key."""
    pairs = {
        old: new
        for old, new in versions_in(members).items()
        if (*path, old) not in masked and (*path, new) not in masked
    }
    paired = set(pairs.values())
    for name, value in members.items():
        if new := pairs.get(name):
            yield (
                name,
                ValueRow(f"{name} → {new}", compared(value, members[new], names=(name, new))),
            )
        elif name not in paired:
            html = value_html(value, masked, (*path, name), languages.get(name))
            yield name, ValueRow(name, html)


def _are_records(value: list[Any]) -> bool:
    """Whether these are small, flat objects that all have the same keys."""
    if not all(isinstance(item, dict) for item in value):
        return False
    is_flat = not any(isinstance(cell, dict | list) for item in value for cell in item.values())
    is_uniform = all(item.keys() == value[0].keys() for item in value)
    is_small = 0 < len(value[0]) <= _MOST_COLUMNS
    return is_flat and is_uniform and is_small and not versions_in(value[0])


def _records(
    records: list[dict[str, Any]], masked: Collection[Path], path: Path, start: int
) -> SafeString:
    def cells(index: int, record: dict[str, Any]) -> tuple[SafeString]:
        values = (value_html(record[k], masked, (*path, index, k)) for k in records[0])
        return (format_html_join("", "<td>{}</td>", zip(values)),)

    heads = format_html_join("", '<th scope="col">{}</th>', zip(map(literal, records[0])))
    rows = format_html_join("", "<tr>{}</tr>", (cells(*each) for each in enumerate(records, start)))
    return format_html('<table class="records"><tr>{}</tr>{}</table>', heads, rows)


def _text(text: str, name: str, language: str | None, *, is_masked: bool) -> SafeString:
    if not text:
        return SafeString('<span class="aside">empty text</span>')
    core = text.strip(" \t\n")
    before, _, after = text.partition(core) if core else (text, "", "")
    parts = core.split(MASK) if is_masked else [core]
    if core and (language := language or language_of(core, name)):
        as_html = literal_command if language == SHELL else literal
        code = SafeString(_MASKED.join(highlighted(part, language, as_html) for part in parts))
        html = '<code class="text source {}" dir="ltr">{}{}{}</code>'
        return format_html(html, language, _edge(before), code, _edge(after))
    body = SafeString(_MASKED.join(map(literal, parts)))
    classes = "text quoted" if _LOOKS_LIKE_JSON.fullmatch(text) else "text"
    html = '<span class="{}" dir="auto">{}{}{}</span>'
    return format_html(html, classes, _edge(before), body, _edge(after))


def _edge(spaces: str) -> str:
    """Marks white space at either end of a text, which a reader would otherwise not notice."""
    return spaces and format_html('<span class="spaces">{}</span>', spaces.translate(_SPACES))
