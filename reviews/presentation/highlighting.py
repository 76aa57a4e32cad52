"""Code and unified diffs in colour. Only markup is added: every character stays, in its order."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from itertools import groupby
from typing import Any

from pygments.lexers import get_lexer_by_name
from pygments.token import Keyword, Name, Number, String

from feedback.client.arguments import COMMAND_NAME, patch_name, path_name

DIFF, SHELL, SQL, JSON = "diff", "bash", "sql", "json"
#: The content of a file whose language has no colours here.
PLAIN = "plain"
#: The languages, by the word that opens a fenced block in Markdown.
LANGUAGES = {
    **dict.fromkeys(("diff", "patch"), DIFF),
    **dict.fromkeys(("bash", "sh", "shell", "zsh"), SHELL),
    "sql": SQL,
    "json": JSON,
}

# An agent picks both a file's name and its content. Some lexers are very slow on malformed text, so
# it gets to pick only among these.
_FILE_LANGUAGES = {
    **LANGUAGES,
    **dict.fromkeys(("py", "pyi"), "python"),
    **dict.fromkeys(("js", "mjs", "cjs", "jsx"), "javascript"),
    **dict.fromkeys(("ts", "tsx"), "typescript"),
    **dict.fromkeys(("yaml", "yml"), "yaml"),
    **dict.fromkeys(("c", "h"), "c"),
    **{name: name for name in ("css", "go", "html", "java", "toml", "xml")},
    "rs": "rust",
    "rb": "ruby",
    "dockerfile": "docker",
}
_CONTENT_NAME = re.compile(
    r"(file_?|new_?)?(contents?|text|source|code)|edits|(old|new)_?(str|string|text)", re.IGNORECASE
)

_HUNK = re.compile(r"^@@ -\d+(,\d+)? \+\d+(,\d+)? @@", re.MULTILINE)
_SHEBANG = re.compile(r"#!\S*(/| )(ba|z)?sh\b|#!/usr/bin/env (ba|z)?sh\b")
_SQL_NAME = re.compile(r"(^|_)sql(_|$)", re.IGNORECASE)
_MAYBE_SQL_NAME = re.compile(r"quer(y|ies)|statement|stmt|migration", re.IGNORECASE)
_STATEMENT = (
    r"SELECT\s.{1,500}?\sFROM\s|INSERT\s+INTO\s|UPDATE\s+\S+\s+SET\s|DELETE\s+FROM\s"
    r"|WITH\s+\w+\s+AS\s*\(|(CREATE|ALTER|DROP|TRUNCATE)\s+(TABLE|INDEX|VIEW|DATABASE|SCHEMA)\s"
)
# Lexers can be quadratic on quotes and here-documents that never end.
_LONGEST = {SHELL: 4000, SQL: 10_000, JSON: 60_000, PLAIN: 0}
_LONGEST_FILE = 10_000
_MOST_ESCAPED_QUOTES = 300
_ESCAPED_QUOTE = re.compile(r"""\\["'`]""")
# Comments get no style. A lexer can take code for a comment, as in `'a'#; rm x`, and readers skip
# what looks like a comment.
_CLASSES = (
    (Name.Tag, "name"),
    (Name.Variable, "name"),
    (Name.Builtin, "keyword"),
    (Keyword, "keyword"),
    (String, "string"),
    (Number, "number"),
)
_LINE_CLASSES = {"+": "added", "-": "removed", "@": "hunk"}


def language_of(text: str, name: str) -> str | None:
    """Guesses the language from the text and its field's name. Prose gives None."""
    is_command = COMMAND_NAME.search(name)
    # A command can hold a patch, and what follows the patch still runs.
    if _HUNK.search(text) and not is_command:
        return DIFF
    if text[:1] in "{[" and _is_json(text):
        return JSON
    any_case = re.IGNORECASE if _MAYBE_SQL_NAME.search(name) else re.NOFLAG
    if _SQL_NAME.search(name) or re.match(_STATEMENT, text, re.DOTALL | any_case):
        return SQL
    return SHELL if is_command or _SHEBANG.match(text) else None


def languages_in(args: Mapping[str, Any], tool: str = "") -> dict[str, str]:
    """The language of each argument that the others explain: a patch, or text for a named file."""
    found = {}
    if path := path_name(args):
        ending = re.split(r"[./\\]", args[path])[-1].lower()
        for name in filter(_CONTENT_NAME.fullmatch, args):
            is_script = isinstance(args[name], str) and _SHEBANG.match(args[name])
            found[name] = _FILE_LANGUAGES.get(ending, SHELL if is_script else PLAIN)
    if patch := patch_name(tool, args):
        found[patch] = DIFF
    return found


def highlighted(text: str, language: str, as_html: Callable[[str], str]) -> str:
    """`as_html` escapes a piece of the text."""
    pieces = _diff_lines(text) if language == DIFF else _tokens(text, language)
    return "".join(
        f'<span class="{style}">{as_html(piece)}</span>' if style else as_html(piece)
        for style, piece in pieces
    )


def _is_json(text: str) -> bool:
    try:
        return bool(json.loads(text))
    except (ValueError, RecursionError):
        return False


def _diff_lines(text: str) -> Iterator[tuple[str, str]]:
    lines = re.findall(r"[^\n]*\n|[^\n]+", text)
    # Within a hunk, "--- x" is the removal of "-- x". So such a line counts as a file header only
    # where a hunk starts right after it.
    headers = {
        index - back
        for index, line in enumerate(lines[2:], 2)
        if line.startswith("@@") and lines[index - 2][:4] + lines[index - 1][:4] == "--- +++ "
        for back in (1, 2)
    }
    for index, line in enumerate(lines):
        is_header = index in headers or line.startswith("*** ")
        style = "file" if is_header else _LINE_CLASSES.get(line[0], "")
        yield f"line {style}".strip(), line


def _tokens(text: str, language: str) -> Iterator[tuple[str, str]]:
    # `get_tokens` would change line ends, strip blank lines and drop a byte order mark.
    is_short = 0 < len(text) <= _LONGEST.get(language, _LONGEST_FILE)
    if language not in _LONGEST and len(_ESCAPED_QUOTE.findall(text)) > _MOST_ESCAPED_QUOTES:
        is_short = False
    tokens = [*_lexer(language).get_tokens_unprocessed(text)] if is_short else []
    if "".join(piece for _, _, piece in tokens) != text:
        yield "", text
        return
    for style, run in groupby(tokens, key=lambda token: _style_of(token[1])):
        yield style, "".join(piece for _, _, piece in run)


@cache
def _lexer(language: str) -> Any:
    return get_lexer_by_name(language)


@cache
def _style_of(kind: Any) -> str:
    return next((f"code-{name}" for parent, name in _CLASSES if kind in parent), "")
