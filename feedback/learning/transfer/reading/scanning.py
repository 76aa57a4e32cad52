"""Walking through JSON text a value at a time.

Streaming parsers give no line numbers and stop at the first fault, so this drives the standard
library's decoder over a window of the text.
"""

import json
import re
from typing import Any, TextIO

from feedback.learning.transfer.reading.rows import LONGEST_ROW, TOO_LONG

_BLOCK = 1 << 16
_DECODER = json.JSONDecoder()
_STRING = r'"(?:[^"\\\n]++|\\.)*+"'
# Space, commas, comments and code fences.
_BETWEEN = re.compile(r"(?:[\s,\ufeff\x1a]++|(?://|#|```)[^\n]*+|/\*(?s:.*?)\*/)*+")
_TOKEN = re.compile(rf"{_STRING}|[\"{{}}\[\],]|\n[ \t]*+(?={{)")
_MARK = re.compile(r'\\.|["\n{}\[\]]')
_OPENS_OBJECTS = re.compile(r"\[\s*[{\]]")
_LAST_COMMA = re.compile(rf"({_STRING})|,(?=\s*+[}}\]])")


class NotJson(Exception):
    """Says why. The scanner has moved past the value."""


def parse(text: str) -> Any:
    """One value, forgiving a comma after its last member."""
    try:
        try:
            return json.loads(text, strict=False)
        except json.JSONDecodeError:
            return json.loads(_LAST_COMMA.sub(lambda found: found[1] or " ", text))
    except json.JSONDecodeError as error:
        said = error.msg.removesuffix(" at").removesuffix(" starting")
        raise NotJson(f"is not JSON: {said[0].lower()}{said[1:]}") from None
    except RecursionError:
        raise NotJson("is nested too deeply") from None
    except ValueError:
        raise NotJson("holds a number with too many digits") from None


class Scanner:
    def __init__(self, text: TextIO) -> None:
        self._text = text
        self._window = ""
        self._at = 0
        self._indent: str | None = ""
        self.line = 1

    def peek(self) -> str:
        """The first character of what comes next, or nothing at the end."""
        while True:
            between = _BETWEEN.match(self._window, self._at)
            end = between.end() if between else self._at
            if end < len(self._window) - 2 or not self._widen():
                self._move_to(end)
                return self._window[end : end + 1]

    def step(self) -> None:
        self._move_to(self._at + 1)

    def opens_objects(self) -> bool:
        """Whether an array of objects, or an empty one, comes next."""
        while len(self._window) - self._at < 1024 and self._widen():
            pass
        return _OPENS_OBJECTS.match(self._window, self._at) is not None

    def value(self) -> tuple[Any, str]:
        """The next value, with its text."""
        while True:
            try:
                value, end = _DECODER.raw_decode(self._window, self._at)
            except (ValueError, RecursionError):
                return self._awkward_value()
            if end < len(self._window) or not self._widen():
                return value, self._take(end)

    def _awkward_value(self) -> tuple[Any, str]:
        """One that is broken, or reaches beyond the window."""
        while (end := self._extent()) is None:
            if len(self._window) - self._at > LONGEST_ROW:
                self._skip_long_value()
                raise NotJson(TOO_LONG)
            if not self._widen():
                self._move_to(len(self._window))
                raise NotJson("is not closed, so nothing from here to the end could be read")
        text = self._take(max(end, self._at + 1))
        return parse(text), text

    def _extent(self) -> int | None:
        """Where the value ends: by its brackets or, if it lacks one, by its indentation."""
        depth = 0
        for token in _TOKEN.finditer(self._window, self._at):
            mark = token[0]
            if mark == '"' and self._window.find("\n", token.end()) < 0:
                return None
            if mark[0] == "\n" and mark[1:] == self._indent and (depth == 1 or self._indent):
                return token.start()
            if depth == 0 and mark in ",]}":
                return token.start()
            depth += (mark in "[{") - (mark in "]}")
            if depth == 0 and mark[0] in '"]}':
                return token.end()
        return None

    def _skip_long_value(self) -> None:
        depth, is_quoted = 0, False
        while True:
            passed = self._at
            for token in _MARK.finditer(self._window, self._at):
                mark, passed = token[0], token.end()
                if is_quoted:
                    is_quoted = mark not in {'"', "\n"}
                else:
                    is_quoted = mark == '"'
                    depth += (mark in "[{") - (mark in "]}")
                if depth <= 0 and not is_quoted:
                    return self._move_to(passed)
            # The last character may be the first half of an escape.
            self._move_to(max(passed, len(self._window) - 1))
            if not self._widen():
                return self._move_to(len(self._window))

    def _take(self, end: int) -> str:
        text = self._window[self._at : end]
        self._move_to(end)
        return text

    def _move_to(self, end: int) -> None:
        if (last := self._window.rfind("\n", self._at, end)) >= 0:
            self.line += self._window.count("\n", self._at, end)
            indent = self._window[last + 1 : end]
            self._indent = None if indent.strip() else indent
        elif end > self._at:
            self._indent = None
        self._at = end

    def _widen(self) -> bool:
        """Drop what has been read, and at least double the rest. False at the end of the text."""
        more = self._text.read(max(_BLOCK, len(self._window) - self._at))
        if more:
            self._window, self._at = self._window[self._at :] + more, 0
        return bool(more)
