"""Fields that together make an object or a list."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from django.http import QueryDict

from feedback.client.documents import Path
from reviews.presentation.forms.fields import ABSENT, Field

type Part = Field | Group | Rows
#: The part that produced each place of a value. A place differs from the part's `path` if earlier
#: rows were left out.
type Places = dict[Path, Part]

#: The name of the buttons that add a row without a script. Their value names the list.
_ADD_ROW = "add_row"
MOST_NEW_ROWS = 200


def is_in_new_row(name: str) -> bool:
    """Such a field's `path` starts at its row, and says nothing of where its list is."""
    return re.search(r"-new\d+-", name) is not None


@dataclass
class Group:
    """An object, with a part for each member."""

    label: str
    caption: str
    members: dict[str, Part]
    hint: str = ""
    #: An optional group gives `if_empty` for as long as nothing is typed in it.
    is_optional: bool = False
    if_empty: Any = ABSENT
    #: The Remove box of a group that starts out filled in and may be left out.
    removal: Field | None = None

    template = "request/group.html"

    @property
    def member_parts(self) -> list[Part]:
        """For templates, in which `members.values` would find a member that is named "values"."""
        return list(self.members.values())

    @property
    def fields(self) -> list[Field]:
        own = [self.removal] if self.removal else []
        return [each for member in self.members.values() for each in member.fields] + own

    @property
    def is_touched(self) -> bool:
        return any(each.is_touched for each in self.fields)

    def bind(self, data: QueryDict) -> None:
        for part in (*self.members.values(), *filter(None, [self.removal])):
            part.bind(data)

    def collect(self, place: Path, places: Places) -> Any:
        places[place] = self
        is_removed = self.removal is not None and self.removal.is_touched
        if is_removed or (self.is_optional and not self.is_touched):
            return self.if_empty
        values = {name: m.collect((*place, name), places) for name, m in self.members.items()}
        return {name: value for name, value in values.items() if value is not ABSENT}


@dataclass
class ListRow:
    part: Part
    #: For a new row, the prefix of the names of its fields. Empty for an existing row.
    new_name: str = ""
    removal: Field | None = None

    @property
    def fields(self) -> list[Field]:
        return self.part.fields + ([self.removal] if self.removal else [])

    @property
    def is_left_out(self) -> bool:
        part = self.part
        if self.removal and self.removal.is_touched:
            return True
        if isinstance(part, Field) and (self.new_name or part.is_touched):
            return not part.text.strip()
        return bool(self.new_name) and not part.is_touched

    def bind(self, data: QueryDict) -> None:
        for part in filter(None, (self.part, self.removal)):
            part.bind(data)


@dataclass
class Rows:
    """A list. It always ends in a blank row, so that one more can be typed."""

    label: str
    caption: str
    rows: list[ListRow]
    #: Makes the new row with this number, or None if the form has no room for it.
    make_row: Callable[[int], ListRow | None]
    #: The same list in one box, for where rows cannot be added.
    box: Field
    hint: str = ""
    is_optional: bool = False
    #: The value while the list has no rows and is not touched.
    if_empty: Any = ABSENT
    is_in_box: bool = False
    has_just_grown: bool = False
    new_rows: list[ListRow] = field(default_factory=list)

    template = "request/list.html"

    def __post_init__(self) -> None:
        self.grow_to(1)

    @property
    def name(self) -> str:
        return self.box.name

    @property
    def all_rows(self) -> list[ListRow]:
        return self.rows + self.new_rows

    @property
    def fields(self) -> list[Field]:
        return [self.box] if self.is_in_box else [f for row in self.all_rows for f in row.fields]

    @property
    def is_touched(self) -> bool:
        return any(each.is_touched for each in self.fields)

    @property
    def last_field(self) -> Field:
        """Where a fault of the whole list is shown, such as that it needs another row."""
        return self.new_rows[-1].fields[0]

    def bind(self, data: QueryDict) -> None:
        self.box.bind(data)
        self.is_in_box = self.box.typed is not None
        new_name = re.compile(rf"{self.name}-new(\d{{1,6}})-")
        posted = max((int(m[1]) for name in data if (m := new_name.match(name))), default=0)
        self.grow_to(posted)
        for row in self.all_rows:
            row.bind(data)
        if posted > len(self.new_rows):
            self.box.errors.append("This is more rows than a form can take. Send fewer.")
        self.has_just_grown = data.get(_ADD_ROW) == self.name
        if self.has_just_grown or not all(row.is_left_out for row in self.new_rows[-1:]):
            self.grow_to(len(self.new_rows) + 1)

    def grow_to(self, count: int) -> None:
        while len(self.new_rows) < min(count, MOST_NEW_ROWS):
            if (row := self.make_row(len(self.new_rows) + 1)) is None:
                return
            self.new_rows.append(row)

    def collect(self, place: Path, places: Places) -> Any:
        if self.is_in_box:
            return self.box.collect(place, places)
        places[place] = self
        self.last_field.errors += self.box.errors
        kept = [row for row in self.all_rows if not row.is_left_out]
        if not self.rows and not kept:
            return self.if_empty
        return [row.part.collect((*place, index), places) for index, row in enumerate(kept)]


def parts_in(part: Part) -> list[Part]:
    """The part and all the parts within it, outermost first."""
    match part:
        case Group():
            inner = part.member_parts
        case Rows():
            inner = [row.part for row in part.all_rows]
        case _:
            inner = []
    return [part, *(each for child in inner for each in parts_in(child))]
