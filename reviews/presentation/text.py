"""Showing an agent's text so that a reader sees every character, even the invisible ones."""

import json
import re
from collections.abc import Callable
from functools import cache
from typing import Any

import nh3
from django.utils.html import escape, format_html
from django.utils.safestring import SafeString
from markdown_it import MarkdownIt

from reviews.presentation.highlighting import LANGUAGES, highlighted

_EMOJI = "[\u2190-\u2bff\U0001f000-\U0001faff]"
_ARABIC_LETTER = "[\u0620-\u064a\u066e-\u06d3]"
_UNSEEN = re.compile(
    # Joiners and selectors that shape the text around them are part of its spelling.
    f"(?P<spelling>\r\n|(?<={_EMOJI})(?:\ufe0f?\u200d(?={_EMOJI})|\ufe0f)"
    f"|(?<={_ARABIC_LETTER})\u200c(?={_ARABIC_LETTER}))"
    "|[\x00-\x08\x0b-\x1f\x7f-\xa0\xad\u034f\u061c\u115f\u1160\u1680\u17b4\u17b5\u180b-\u180f"
    "\u2000-\u200f\u2028-\u202f\u205f-\u206f\u2800\u3164\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufffc"
    "\U00013430-\U0001343f\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff]"
)
# The lexer makes a token of a backslash and a space, so that space comes without its line end.
_SPACES_AT_LINE_END = re.compile(r"(?<![ \t])[ \t]++(?=\r?\n)|(?<=\\)[ \t]\Z")
_CODE_POINT = re.compile(r"⟨(U\+[0-9A-F]{4,5})⟩")
_MARK = r'<span class="unseen" title="An invisible character">\1</span>'
# Parsing a longer text could take seconds, on every view of the page.
_LONGEST_MARKDOWN = 20_000
_TAGS = {
    *("p", "br", "hr", "strong", "em", "s", "code", "pre", "blockquote", "a", "ul", "ol", "li"),
    *("table", "thead", "tbody", "tr", "th", "td", "span"),
}


def has_unseen(text: str) -> bool:
    return any(not match["spelling"] for match in _UNSEEN.finditer(text))


def spelled_out(text: str) -> str:
    """Writes invisible characters as code points, for places that take no markup."""
    return _replace_unseen(text, lambda character: f"⟨U+{ord(character):04X}⟩")


def literal(text: str) -> SafeString:
    marked = _replace_unseen(escape(text), lambda c: _MARK.replace(r"\1", f"U+{ord(c):04X}"))
    return SafeString(marked)


def literal_command(text: str) -> SafeString:
    """Also marks how each line ends.

    A line that was wrapped must not look like two commands, nor two commands like one. And a
    backslash joins two lines only if no space or carriage return comes after it.
    """
    html = _SPACES_AT_LINE_END.sub(r'<span class="spaces">\g<0></span>', literal(text))
    html = html.replace("\r", _MARK.replace(r"\1", "U+000D"))
    return SafeString(html.replace("\n", '<span class="line-end"></span>\n'))


def spelled_out_command(text: str) -> str:
    """What `literal_command` marks, for places that take no markup."""
    marked = _SPACES_AT_LINE_END.sub(lambda spaces: "·" * len(spaces[0]), spelled_out(text))
    return marked.replace("\r", "⟨U+000D⟩")


def json_text(document: Any, *, indent: int | None = 2) -> str:
    """JSON that reads back as the document, with invisible characters as escapes."""
    text = json.dumps(document, ensure_ascii=False, indent=indent)
    return _replace_unseen(
        text, lambda c: f"\\u{ord(c):04x}" if c.isascii() else json.dumps(c)[1:-1]
    )


def listed(parts: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))


def markdown(text: str) -> SafeString:
    if len(text) > _LONGEST_MARKDOWN:
        return format_html('<p class="text">{}</p>', literal(text))
    html = nh3.clean(
        _parser().render(spelled_out(text)),
        tags=_TAGS,
        attributes={"a": {"href"}, "ol": {"start"}, "span": {"class"}},
        url_schemes={"http", "https", "mailto"},
        url_relative="deny",
        link_rel="noopener noreferrer nofollow",
    )
    return SafeString(_CODE_POINT.sub(_MARK, html))


def _replace_unseen(text: str, replacement: Callable[[str], str]) -> str:
    return _UNSEEN.sub(lambda match: match["spelling"] or replacement(match[0]), text)


def _fenced(code: str, word: str, _attributes: str) -> str:
    """Highlights a fenced block. An empty result leaves the block plain."""
    language = LANGUAGES.get(word.lower())
    return highlighted(code, language, escape) if language else ""


@cache
def _parser() -> MarkdownIt:
    """Turns off the rules that fetch images, hide text, or make characters after the check."""
    options = {"breaks": True, "highlight": _fenced}
    parser = MarkdownIt("js-default", options).disable(["image", "reference", "entity"])
    # An agent's headings must not pass for the page's own.
    parser.add_render_rule("heading_open", lambda *_: "<p><strong>")
    parser.add_render_rule("heading_close", lambda *_: "</strong></p>")
    return parser
