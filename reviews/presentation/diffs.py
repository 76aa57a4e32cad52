"""What differs between two values: word by word for an edit, and line by line for two texts."""

import re
from collections.abc import Callable, Iterator
from difflib import SequenceMatcher
from typing import Any

from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from reviews.presentation.highlighting import SHELL
from reviews.presentation.text import json_text, literal, literal_command

_TOKEN = re.compile(r"\d+(?:[.,]\d+)+|\w+|\s+|.", re.DOTALL)
# In JSON, a string without spaces is one token. Otherwise a change could start inside one string
# and end inside another.
_JSON_TOKEN = re.compile(rf'"[^"\s\\]*"|{_TOKEN.pattern}', re.DOTALL)
_LINE_END = re.compile(r"\r?\n")
# Matching is quadratic at best, so a longer stretch is shown as replaced whole.
_MOST_TOKENS_MATCHED = 1500
_MOST_WORDS_MARKED = 300
_LONGEST_CONTEXT, _CONTEXT_KEPT = 10_000, 300
_OLD = re.compile(r"(?:old|original|before)(?![a-z])")
_NEW_WORDS = ("new", "after", "modified", "updated", "revised", "corrected")


def difference(before: Any, after: Any, language: str | None = None) -> SafeString:
    if language and isinstance(before, str) and isinstance(after, str):
        words = _words(before, after, as_html=literal_command if language == SHELL else literal)
        return format_html(
            '<code class="text source edited {}" dir="ltr">{}</code>', language, words
        )
    if isinstance(before, str) and isinstance(after, str):
        return format_html('<span class="text diff" dir="auto">{}</span>', _words(before, after))
    if not isinstance(before, dict | list) and not isinstance(after, dict | list):
        old, new = _marked("del", [json_text(before)]), _marked("ins", [json_text(after)])
        return format_html('<code class="scalar">{}{}</code>', old, new)
    words = _words(json_text(before), json_text(after), _JSON_TOKEN)
    return format_html('<code class="text diff">{}</code>', words)


def added(value: Any) -> SafeString:
    return format_html('<code class="text diff"><ins>{}</ins></code>', json_text(value))


def removed(value: Any) -> SafeString:
    return format_html('<code class="text diff"><del>{}</del></code>', json_text(value))


def compared(before: str, after: str, *, names: tuple[str, str]) -> SafeString:
    """Every line of both texts, with a sign before each line that is in only one of them."""
    lines = []
    for old, new in _stretches(before.split("\n"), after.split("\n")):
        if old == new:
            lines += [("line", " ", literal(line)) for line in old]
        else:
            gone, come = _with_marked_words(old, new)
            lines += [("line removed", "-", line) for line in gone]
            lines += [("line added", "+", line) for line in come]
    heads = [("line file", sign, literal(name)) for sign, name in zip("-+", names, strict=True)]
    line = '<span class="{}"><span class="sign">{}</span><span>{}\n</span></span>'
    body = format_html_join("", line, heads + lines)
    return format_html('<code class="text source diff compared" dir="ltr">{}</code>', body)


def signed_lines(before: str, after: str) -> Iterator[tuple[str, str]]:
    """Every line of both texts, after a minus, a plus or a space."""
    for old, new in _stretches(before.split("\n"), after.split("\n")):
        yield from ((" " if old == new else "-", line) for line in old)
        if old != new:
            yield from (("+", line) for line in new)


def versions_in(members: dict[str, Any]) -> dict[str, str]:
    """The key of each old text, such as `old_string`, with that of the new one."""
    found: dict[str, str] = {}
    for name, old in members.items():
        if isinstance(old, str) and (word := _OLD.match(name)):
            for partner in (new + name[word.end() :] for new in _NEW_WORDS):
                new = members.get(partner)
                if isinstance(new, str) and new != old and partner not in found.values():
                    # A search has a `before` and an `after` too, and they are dates.
                    if word[0] != "before" or "\n" in old + new or len(old.split()) > 3:
                        found[name] = partner
                    break
    return found


def is_list_of_edits(value: Any) -> bool:
    is_list = isinstance(value, list) and bool(value)
    return is_list and all(isinstance(each, dict) and versions_in(each) for each in value)


def _with_marked_words(old: list[str], new: list[str]) -> list[list[SafeString]]:
    """The old lines and the new, with the words that differ marked where they are few."""
    tokens = [_TOKEN.findall("\n".join(lines)) for lines in (old, new)]
    if not old or not new or max(map(len, tokens)) > _MOST_WORDS_MARKED:
        return [[*map(literal, lines)] for lines in (old, new)]
    sides = ["", ""]
    for stretch in _stretches(*tokens):
        for side, tag in enumerate(("del", "ins")):
            pieces = [literal(piece) for piece in "".join(stretch[side]).split("\n")]
            is_same = stretch[0] == stretch[1]
            sides[side] += "\n".join(
                p if is_same or not p else f"<{tag}>{p}</{tag}>" for p in pieces
            )
    return [[*map(SafeString, side.split("\n"))] for side in sides]


def _words(
    before: str,
    after: str,
    token: re.Pattern[str] = _TOKEN,
    as_html: Callable[[str], SafeString] = literal,
) -> SafeString:
    html = []
    for old, new in _stretches(token.findall(before), token.findall(after)):
        if old == new:
            html.append(_context("".join(old), as_html))
        else:
            html += [_marked("del", old), _marked("ins", new)]
    return SafeString("".join(html))


def _context(text: str, as_html: Callable[[str], SafeString]) -> SafeString:
    """Unchanged text. A long stretch is cut, since the page also offers the whole value."""
    if len(text) <= _LONGEST_CONTEXT:
        return as_html(text)
    start, end = as_html(text[:_CONTEXT_KEPT]), as_html(text[-_CONTEXT_KEPT:])
    count = f"{len(text) - 2 * _CONTEXT_KEPT:,}"
    return format_html(
        '{}<span class="skipped">{} characters unchanged</span>{}', start, count, end
    )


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
        # Spaces count as junk, or a rewritten sentence would be cut up at every space.
        matcher = SequenceMatcher(str.isspace, old[:old_end], new[:new_end])
        for _, i, i_end, j, j_end in matcher.get_opcodes():
            yield old[i:i_end], new[j:j_end]
    yield old[old_end:], new[new_end:]


def _shared_start(old: list[str], new: list[str]) -> int:
    unequal = (i for i, (one, other) in enumerate(zip(old, new, strict=False)) if one != other)
    return next(unequal, min(len(old), len(new)))
