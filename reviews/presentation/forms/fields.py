"""A typed field for one JSON value. An untouched field returns exactly its initial value."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import Enum, StrEnum
from functools import cached_property
from typing import Any, Final
from urllib.parse import quote_plus

from django.http import QueryDict

from feedback.client.documents import Path, compact, digest_of, json_type, same
from feedback.client.wire.limits import MAX_ITEM_BYTES
from reviews.presentation.forms import dates
from reviews.presentation.text import has_unseen, json_text, spelled_out

# These spaces are visible in a text box, and a browser posts them unchanged.
_WIDE_SPACE = re.compile("[\xa0\u2000-\u200a\u202f]")


class _Absent(Enum):
    ABSENT = "absent"


#: No value at all, which is not `null`.
ABSENT: Final = _Absent.ABSENT


class FieldKind(StrEnum):
    TEXT = "text"
    NUMBER = "number"
    INTEGER = "integer"
    CHOICE = "choice"
    DATE = "date"
    DATE_TIME = "date-time"
    TIME = "time"
    #: A list in one box, with an item on each line.
    LINES = "lines"
    JSON = "json"
    MASKED = "masked"
    #: A value that is too long to put in the page. Only "Edit as JSON" can change it.
    LONG = "long"
    #: A box to tick, which takes a row or a group out of the value.
    REMOVAL = "removal"


class UnreadableInput(ValueError):
    """What was typed is no value of the field's kind."""


@dataclass
class Field:
    #: Keeps the names of one item's edit or response, or of one new row, apart from all others.
    prefix: str
    path: Path
    #: The full name, such as "items, row 2, count".
    label: str
    kind: FieldKind
    initial: Any = ABSENT
    choices: list[Any] = field(default_factory=list)
    #: The choices' labels, where those differ from their values.
    choice_names: list[str] = field(default_factory=list)
    required: bool = True
    #: The value of an empty field. `ABSENT` leaves the value out.
    if_empty: Any = ABSENT
    hint: str = ""
    #: The start of the label, which the surrounding group or row already shows.
    context: str = ""
    #: An example of valid input, for a JSON field.
    example: str = ""
    #: Whether a browser must leave the text as it is typed, with no capitals or curly quotes added.
    is_code: bool = False
    #: The field that reads each line, for a `LINES` field.
    line: "Field | None" = None
    typed: str | None = None
    errors: list[str] = field(default_factory=list)

    template = "request/field.html"

    @cached_property
    def name(self) -> str:
        """Derived from the path and not the order, so that typed text outlives a new revision."""
        return f"{self.prefix}-{digest_of(self.path)[:12]}"

    @property
    def caption(self) -> str:
        return self.label.removeprefix(self.context)

    @property
    def text(self) -> str:
        return self.initial_text if self.typed is None else self.typed

    @property
    def is_touched(self) -> bool:
        if self.input_type and not dates.has_zone(self.kind, self.text):
            return dates.as_shown(self.kind, self.text) != self.initial_text
        return self.text != self.initial_text

    @property
    def lines(self) -> int:
        return min(sum(len(line) // 70 + 1 for line in self.text.split("\n")), 30)

    @property
    def options(self) -> list[tuple[str, str]]:
        return [(str(i), _label(each)) for i, each in enumerate(self.choice_names or self.choices)]

    @property
    def input_type(self) -> str | None:
        """The browser's own field for a date or a time."""
        return dates.INPUT_TYPES.get(self.kind)

    @property
    def has_seconds(self) -> bool:
        return self.initial_text.count(":") > 1

    @property
    def zone(self) -> str:
        zone = dates.zone_of(self.kind, self.initial) if self.input_type else ""
        return zone and f"UTC{zone}".removesuffix("Z").removesuffix("+00:00")

    @property
    def is_readable(self) -> bool:
        """A browser's date field would drop text that is no date."""
        return not self.text or dates.is_moment(self.kind, self.text)

    @cached_property
    def initial_text(self) -> str:
        return self.text_of(self.initial)

    def text_of(self, value: Any) -> str:
        if value is ABSENT or self.kind is FieldKind.LONG:
            return ""
        if self.kind is FieldKind.CHOICE:
            return next((str(i) for i, c in enumerate(self.choices) if same(c, value)), "")
        if value is None and self.kind is not FieldKind.JSON:
            return ""
        if self.line:
            return "\n".join(map(self.line.words_for, value))
        if self.input_type:
            return dates.as_shown(self.kind, value)
        if self.kind in {FieldKind.TEXT, FieldKind.MASKED} and isinstance(value, str):
            return with_plain_line_ends(value)
        return json_for_a_box(value)

    def words_for(self, value: Any) -> str:
        """A value as a person would write it on a line."""
        return (
            _label(value)
            if self.kind is FieldKind.CHOICE or self.input_type
            else self.text_of(value)
        )

    @property
    def fields(self) -> list["Field"]:
        return [self]

    def bind(self, data: QueryDict) -> None:
        if (
            self.kind not in {FieldKind.MASKED, FieldKind.LONG}
            and (typed := data.get(self.name)) is not None
        ):
            self.typed = with_plain_line_ends(typed)

    def collect(self, place: Path, places: dict[Path, Any]) -> Any:
        """The field's value, or `ABSENT` with any reason left in `errors`."""
        places[place] = self
        try:
            return self.read()
        except UnreadableInput as error:
            self.errors.append(str(error))
            return ABSENT

    def read(self) -> Any:
        if not self.is_touched and self.initial is not ABSENT:
            return self.initial
        if not (self.text if self.kind is FieldKind.TEXT else self.text.strip()):
            return self._read_empty()
        if self.line:
            return self._read_lines(self.line)
        if self.input_type:
            return self._read_moment()
        match self.kind:
            case FieldKind.TEXT:
                return self._with_own_line_ends()
            case FieldKind.NUMBER | FieldKind.INTEGER:
                return self._read_number()
            case FieldKind.CHOICE:
                return self._read_choice()
        return _read_json(self.text, self.example)

    def _read_empty(self) -> Any:
        if self.required and self.if_empty is ABSENT:
            raise UnreadableInput(
                "Choose one." if self.kind is FieldKind.CHOICE else "Fill this in."
            )
        return self.if_empty

    def _with_own_line_ends(self) -> str:
        had_crlf = isinstance(self.initial, str) and "\r\n" in self.initial
        return self.text.replace("\n", "\r\n") if had_crlf else self.text

    def _read_number(self) -> Any:
        number: Any = None
        with suppress(UnreadableInput):
            number = _read_json(self.text)
        is_number = json_type(number) == "number"
        if self.kind is FieldKind.INTEGER:
            if not is_number or number != int(number):
                raise UnreadableInput("This must be a whole number, such as 12.")
            return int(number)
        if not is_number:
            raise UnreadableInput("This must be a number, such as 12 or 0.5.")
        stays_float = isinstance(self.initial, float) and abs(number) <= 2**53
        return float(number) if stays_float else number

    def _read_choice(self) -> Any:
        for index, choice in enumerate(self.choices):
            if self.text == str(index):
                return choice
        raise UnreadableInput("Choose one of these.")

    def _read_moment(self) -> str:
        zone = dates.zone_of(self.kind, self.initial)
        if (moment := dates.as_sent(self.kind, self.text.strip(), zone)) is None:
            raise UnreadableInput(dates.ADVICE[self.kind])
        return moment

    def _read_lines(self, line: "Field") -> list[Any]:
        given = self.initial if isinstance(self.initial, list) else []
        known = {line.words_for(value): value for value in (*line.choices, *given)}
        values = []
        for number, words in enumerate(map(str.strip, self.text.split("\n")), 1):
            if words in known:
                values.append(known[words])
            elif words and line.choices:
                offered = ", ".join(map(_label, line.choices))
                raise UnreadableInput(f"Line {number}: Type one of these on each line: {offered}.")
            elif words:
                try:
                    values.append(replace(line, typed=words).read())
                except UnreadableInput as error:
                    raise UnreadableInput(f"Line {number}: {error} Put one on each line.") from None
        return values


def with_plain_line_ends(text: str) -> str:
    """Browsers send every line end as CRLF, whatever it was."""
    return text.replace("\r\n", "\n")


def json_for_a_box(value: Any) -> str:
    """Indented JSON, unless the indents would make the form too large for the desk to accept."""
    text = json_text(value)
    posted = quote_plus(text.replace("\n", "\r\n"))
    return text if len(posted) <= 2 * MAX_ITEM_BYTES else json_text(value, indent=None)


def fits_a_text_box(text: str) -> bool:
    """A browser would drop, change or hide some characters. Such text is edited as JSON."""
    mixed_line_ends = 0 < text.count("\r\n") < text.count("\n")
    return not mixed_line_ends and not has_unseen(_WIDE_SPACE.sub(" ", text))


def _label(choice: Any) -> str:
    is_words = isinstance(choice, str) and choice.strip()
    return spelled_out(choice) if is_words else json_text(choice, indent=None)


def _read_json(text: str, example: str = "") -> Any:
    try:
        value = json.loads(text, object_pairs_hook=_without_repeats)
        compact(value).encode()
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, column {error.colno}"
        advice = f"Type JSON, such as {example}" if example else "Type JSON"
        raise UnreadableInput(f"{advice}, with text in double quotes. Look at {where}.") from None
    except UnreadableInput:
        raise
    except (ValueError, RecursionError):
        raise UnreadableInput("This holds a value that JSON cannot carry.") from None
    return value


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(dict(pairs)) < len(pairs):
        raise UnreadableInput("This names the same key twice.")
    return dict(pairs)
