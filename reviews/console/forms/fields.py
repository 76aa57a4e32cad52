"""A typed field for one JSON value. One that is not touched gives back the very same value."""

import json
import re
from dataclasses import dataclass, field
from enum import Enum, StrEnum
from typing import Any, Final

from django.http import QueryDict

from feedback.client.documents import Path, compact, digest_of, json_type, same
from reviews.console.display.text import has_unseen, json_text, spelled_out

# These take up room in a text box, and come back from it as they were.
_WIDE_SPACE = re.compile("[\xa0\u2000-\u200a\u202f]")


class _Absent(Enum):
    ABSENT = "absent"


#: No value at all, which is not `null`.
ABSENT: Final = _Absent.ABSENT


class Kind(StrEnum):
    TEXT = "text"
    NUMBER = "number"
    CHOICE = "choice"
    JSON = "json"
    MASKED = "masked"


class Unreadable(ValueError):
    """What was typed is no value of the field's kind."""


@dataclass
class Field:
    #: Keeps the names of one item's edit or response apart from all others.
    prefix: str
    path: Path
    label: str
    kind: Kind
    initial: Any = ABSENT
    choices: list[Any] = field(default_factory=list)
    required: bool = True
    #: What leaving it empty gives. `ABSENT` leaves the value out.
    if_empty: Any = ABSENT
    hint: str = ""
    typed: str | None = None
    errors: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        """By place rather than by order, so that typed text outlives a new revision."""
        return f"{self.prefix}-{digest_of(self.path)[:12]}"

    @property
    def text(self) -> str:
        return self._initial_text if self.typed is None else self.typed

    @property
    def is_touched(self) -> bool:
        return self.text != self._initial_text

    @property
    def lines(self) -> int:
        return min(sum(len(line) // 70 + 1 for line in self.text.split("\n")), 30)

    @property
    def options(self) -> list[tuple[str, str]]:
        return [(str(index), _label(choice)) for index, choice in enumerate(self.choices)]

    def bind(self, data: QueryDict) -> None:
        if self.kind is not Kind.MASKED and (typed := data.get(self.name)) is not None:
            self.typed = with_plain_line_ends(typed)

    def read(self) -> Any:
        if not self.is_touched and self.initial is not ABSENT:
            return self.initial
        if not (self.text if self.kind is Kind.TEXT else self.text.strip()):
            return self._read_empty()
        match self.kind:
            case Kind.TEXT:
                return self._with_own_line_ends()
            case Kind.NUMBER:
                return self._read_number()
            case Kind.CHOICE:
                return self._read_choice()
        return _read_json(self.text)

    @property
    def _initial_text(self) -> str:
        if self.initial is ABSENT:
            return ""
        if self.kind is Kind.CHOICE:
            return next(str(i) for i, c in enumerate(self.choices) if same(c, self.initial))
        if self.kind in {Kind.TEXT, Kind.MASKED} and isinstance(self.initial, str):
            return with_plain_line_ends(self.initial)
        return json_text(self.initial)

    def _read_empty(self) -> Any:
        if self.required and self.if_empty is ABSENT:
            raise Unreadable("Choose one." if self.kind is Kind.CHOICE else "Fill this in.")
        return self.if_empty

    def _with_own_line_ends(self) -> str:
        had_crlf = isinstance(self.initial, str) and "\r\n" in self.initial
        return self.text.replace("\n", "\r\n") if had_crlf else self.text

    def _read_number(self) -> int | float:
        try:
            number: int | float = _read_json(self.text)
        except Unreadable:
            raise Unreadable("This must be a number, such as 12 or 0.5.") from None
        if json_type(number) != "number":
            raise Unreadable("This must be a number, such as 12 or 0.5.")
        stays_float = isinstance(self.initial, float) and abs(number) <= 2**53
        return float(number) if stays_float else number

    def _read_choice(self) -> Any:
        for index, choice in enumerate(self.choices):
            if self.text == str(index):
                return choice
        raise Unreadable("Choose one of these.")


def with_plain_line_ends(text: str) -> str:
    """Browsers send every line end as CRLF, whatever it was."""
    return text.replace("\r\n", "\n")


def fits_a_text_box(text: str) -> bool:
    """A browser would drop, change or hide some characters. Such text is edited as JSON."""
    mixed_line_ends = 0 < text.count("\r\n") < text.count("\n")
    return not mixed_line_ends and not has_unseen(_WIDE_SPACE.sub(" ", text))


def _label(choice: Any) -> str:
    is_words = isinstance(choice, str) and choice.strip()
    return spelled_out(choice) if is_words else json_text(choice, indent=None)


def _read_json(text: str) -> Any:
    try:
        value = json.loads(text, object_pairs_hook=_without_repeats)
        compact(value).encode()
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, column {error.colno}"
        raise Unreadable(f"This is not JSON ({where}). Text goes in double quotes.") from None
    except Unreadable:
        raise
    except (ValueError, RecursionError):
        raise Unreadable("This holds a value that JSON cannot carry.") from None
    return value


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(dict(pairs)) < len(pairs):
        raise Unreadable("This names the same key twice.")
    return dict(pairs)
