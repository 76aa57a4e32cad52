"""What an edit changes, word by word."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import Any

from django.utils.html import format_html
from django.utils.safestring import SafeString

from reviews.console.display.text import json_text, literal

_TOKEN = re.compile(r"\d+(?:[.,]\d+)+|\w+|\s+|.", re.DOTALL)
_LINE_END = re.compile(r"\r?\n")
# Matching is quadratic at best, so a longer stretch is shown as replaced whole.
_MOST_TOKENS_MATCHED = 1500


def difference(before: Any, after: Any) -> SafeString:
    if isinstance(before, str) and isinstance(after, str):
        return format_html('<span class="text diff" dir="auto">{}</span>', _words(before, after))
    if not isinstance(before, dict | list) and not isinstance(after, dict | list):
        old, new = _marked("del", [json_text(before)]), _marked("ins", [json_text(after)])
        return format_html('<code class="scalar">{}{}</code>', old, new)
    words = _words(json_text(before), json_text(after))
    return format_html('<code class="text diff">{}</code>', words)


def added(value: Any) -> SafeString:
    return format_html('<code class="text diff"><ins>{}</ins></code>', json_text(value))


def removed(value: Any) -> SafeString:
    return format_html('<code class="text diff"><del>{}</del></code>', json_text(value))


def _words(before: str, after: str) -> SafeString:
    html = []
    for old, new in _stretches(_TOKEN.findall(before), _TOKEN.findall(after)):
        if old == new:
            html.append(literal("".join(old)))
        else:
            html += [_marked("del", old), _marked("ins", new)]
    return SafeString("".join(html))


def _marked(tag: str, tokens: list[str]) -> SafeString:
    text = _LINE_END.sub("↵\n", "".join(tokens))
    return format_html("<{0}>{1}</{0}>", tag, literal(text)) if text else SafeString()


def _stretches(old: list[str], new: list[str]) -> Iterator[tuple[list[str], list[str]]]:
    start = _shared_start(old, new)
    yield old[:start], new[:start]
    old, new = old[start:], new[start:]
    shared_end = _shared_start(old[::-1], new[::-1])
    old_end, new_end = len(old) - shared_end, len(new) - shared_end
    if max(old_end, new_end) > _MOST_TOKENS_MATCHED:
        yield old[:old_end], new[:new_end]
    else:
        # Spaces are junk, or every rewritten sentence would be cut up at each of them.
        matcher = SequenceMatcher(str.isspace, old[:old_end], new[:new_end])
        for _, i, i_end, j, j_end in matcher.get_opcodes():
            yield old[i:i_end], new[j:j_end]
    yield old[old_end:], new[new_end:]


def _shared_start(old: list[str], new: list[str]) -> int:
    unequal = (i for i, (one, other) in enumerate(zip(old, new, strict=False)) if one != other)
    return next(unequal, min(len(old), len(new)))
