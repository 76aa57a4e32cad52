"""A row's values by name and type, however its columns are spelt and whatever its cells hold."""

import ast
import json
import math
import re
import unicodedata
from contextlib import suppress
from typing import Any

from feedback.client.errors import Invalid
from feedback.transfer.readers.formats import NumberAndDateFormats, whole_if_it_is
from feedback.transfer.readers.rows import FileRow, plain_name, snake_name, unguarded

_TRUTHS = {"true": True, "false": False}
_TRUTHS_AS_SCORES = _TRUTHS | {"yes": True, "no": False, "wahr": True, "falsch": False}
_TRUTHS_AS_SCORES |= {"vrai": True, "faux": False, "verdadero": True, "falso": False}
_TRUTHS_AS_SCORES |= {"👍": True, "👎": False}
_NULLS = {"null", "NULL", "None", "\\N", "NaN", "nan", "NaT", "<NA>"}
_NO_NUMBER = {"n/a", "na", "#n/a", "nan", "none", "null", "-"}
# Columns that hold words or names, even where those are all digits.
_WORDY = re.compile(
    r"(^|[_.])(id|comments?|text|reason|notes?|name|title|original|corrected|version|phone|zip"
    r"|code|hash)$"
)
_SHARE = re.compile(r"(.{1,20}?)\s*(?:%|(?:/|out of)\s*(.{1,20}))")
_DAY_COUNT = re.compile(r"[34]\d{4}([.,]\d+)?")
_LONGEST_LITERAL = 100_000


class RowFields:
    """A getter takes a column's names in order of preference, and gives None for an empty one."""

    def __init__(self, row: FileRow, formats: NumberAndDateFormats) -> None:
        self._row, self._formats = row, formats
        self._columns = {plain_name(name): name for name in row.values}
        self._unread = dict.fromkeys(row.values)
        #: The desk exported this row, so its values are taken exactly as they are.
        self.is_exact = self._columns.keys() >= {"feedbackid", "updatedat"}

    def has(self, *any_of: str) -> bool:
        return not self._columns.keys().isdisjoint(map(plain_name, any_of))

    def column(self, name: str) -> str | None:
        """The name under which `rest` returns this column."""
        return self._columns.get(plain_name(name))

    def heading(self, name: str) -> str:
        """The column's name as the file spells it."""
        column = self.column(name) or name
        return self._row.headings.get(column, column)

    def drop_if(self, name: str, cell: str) -> None:
        """Forget a column that holds exactly this."""
        if self._row.values.get(name) == cell:
            del self._columns[name], self._unread[name]

    def raw(self, *names: str) -> Any:
        return self._find(names)[1]

    def text(self, *names: str) -> Any:
        """A number becomes text. Anything else is left for validation to name."""
        value = self.raw(*names)
        if isinstance(value, int | float) and not isinstance(value, bool):
            return str(whole_if_it_is(value))
        return value

    def identifier(self, *names: str) -> Any:
        """Like `text`, but words such as `NULL` mean that there is no value."""
        value = self.text(*names)
        if not isinstance(value, str) or self.is_exact:
            return value
        return None if value in _NULLS else value.strip() or None

    def time(self, *names: str) -> str | None:
        column, value = self._find(names)
        column = self.heading(column)
        if value is None or (isinstance(value, str) and value in _NULLS):
            return None
        if moment := self._formats.time(column, value, self._row.place):
            return moment.isoformat()
        cause = "is not a date in the file's format. Write it like 2026-01-31 09:30"
        if _DAY_COUNT.fullmatch(str(value)):
            # Workbooks count from 1900 or from 1904, and the number does not say which.
            cause = "is a spreadsheet's count of days. Format the column as dates, and save again"
        raise Invalid.field(column, f"{_quoted(value)} {cause}")

    def score(self, *names: str) -> bool | int | float | None:
        column, value = self._find(names)
        if isinstance(value, str):
            word = value.strip().lower()
            if word in _TRUTHS_AS_SCORES or word in _NO_NUMBER:
                return _TRUTHS_AS_SCORES.get(word)
            if (number := self._number(column, word)) is not None:
                return number
        elif value is None or isinstance(value, int):
            return value
        elif isinstance(value, float) and math.isfinite(value):
            return whole_if_it_is(value)
        cause = f"{_quoted(value)} is neither a number nor true or false"
        raise Invalid.field(self.heading(column), cause)

    def share(self, name: str) -> int | float | None:
        """0.8 for `4/5`, `4 out of 5` or `80%`."""
        column, value = self._find((name,))
        if typed := _SHARE.fullmatch(str(value).strip()):
            part, whole = (self._number(column, text) for text in typed.groups("100"))
            if part is not None and whole and 0 <= part <= whole:
                return whole_if_it_is(round(part / whole, 12))
        return None

    def _number(self, column: str, text: str) -> int | float | None:
        return self._formats.number(self.heading(column), text, self._row.place, is_expected=True)

    def document(self, *names: str) -> Any:
        """A cell may hold JSON or, if pandas wrote it, Python's spelling of the same."""
        value = self.raw(*names)
        if not self._row.is_cells or not isinstance(value, str):
            return value
        return None if value in _NULLS else _nested(value, may_be_quoted=self.is_exact)

    def anything(self, *names: str) -> Any:
        return self._typed(*self._find(names))

    def rest(self) -> dict[str, Any]:
        """The columns that no getter has asked for, without empty cells."""
        if not self._row.is_cells:
            return {name: _finite(self._row.values[name]) for name in self._unread}
        typed = {name: self._typed(name, self._value(name)) for name in self._unread}
        return {name: value for name, value in typed.items() if value is not None}

    def _find(self, names: tuple[str, ...]) -> tuple[str, Any]:
        for name in names:
            if (column := self._columns.get(plain_name(name))) is not None:
                self._unread.pop(column, None)
                if (value := self._value(column)) is not None:
                    return column, value
        return names[0], None

    def _value(self, column: str) -> Any:
        value = self._row.values[column]
        if not isinstance(value, str):
            return _finite(value)
        if self.is_exact:
            return (unguarded(value) if self._row.is_cells else value) or None
        return unicodedata.normalize("NFC", value.strip() if self._row.is_cells else value) or None

    def _typed(self, column: str, value: Any) -> Any:
        if value is None or not self._row.is_cells:
            return value
        if _WORDY.search(snake_name(column)):
            return str(value)
        if not isinstance(value, str):
            return value
        if value in _NULLS or value.lower() in _TRUTHS:
            return _TRUTHS.get(value.lower())
        heading = self.heading(column)
        number = self._formats.number(heading, value, self._row.place, is_expected=False)
        return _nested(value) if number is None else number


def _finite(value: Any) -> Any:
    """NaN is how pandas writes that there is no value."""
    return None if isinstance(value, float) and math.isnan(value) else value


def _nested(cell: str, *, may_be_quoted: bool = False) -> Any:
    if not cell.startswith(("{", "[", '"') if may_be_quoted else ("{", "[")):
        return cell
    with suppress(ValueError, RecursionError):
        return json.loads(cell)
    if len(cell) <= _LONGEST_LITERAL and cell.startswith(("{'", "['", "[{'")):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return json.loads(json.dumps(ast.literal_eval(cell)))
    return cell


def _quoted(value: Any) -> str:
    """Quotes only short values. Shortening a long one could hide a credential from redaction."""
    return repr(value) if len(repr(value)) <= 40 else "this"
