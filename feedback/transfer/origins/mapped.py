"""A sheet with columns of its own, which a person has mapped to the desk's."""

import re
from collections.abc import Iterable, Mapping, Set
from dataclasses import replace

from feedback.client.errors import Invalid
from feedback.records.models import EXECUTION_IDS
from feedback.transfer.origins import ours
from feedback.transfer.origins.drafts import Draft
from feedback.transfer.reading.fields import Fields
from feedback.transfer.reading.rows import Row, plain_name, snake_name

#: The desk's column that each stands for.
_STANDS_FOR = {
    "target_column": "target_id",
    "score_column": "score",
    "comment_column": "comment",
    "subject_column": "subject_id",
}
_TARGETS = "run|trace|thread|conversation|session|ticket|case|message|call|chat|order|issue|task"
#: Patterns of the headings that suggest each, the likeliest first.
_SUGGESTED_BY = {
    "target_column": f"target_id (?:{_TARGETS})(_?(id|no|number|#))? target",
    "score_column": "score rating stars|grade|csat|nps|thumbs|vote (.*_)?(score|rating)(_.*)?",
    "comment_column": "comments? feedback|notes?|remarks?|reason|review|text .*_comments?",
    "date_column": "date occurred_at|timestamp|created(_at)? time|day .*_(date|time|at)|date_.*",
    "id_column": "id (row|record|response|review|rating|score)_id|uuid",
    "subject_column": "subject_id (customer|user|end_user|client)(_(id|email))?",
}
_TARGET_TYPES = {"trace": "run", "conversation": "thread", "session": "thread", "chat": "thread"}
_SUMMARY = re.compile(
    r"((grand |sub-?)?totals?|sum|summe|gesamt(ergebnis)?|average|avg|mean|median|count):?",
    re.IGNORECASE,
)


def guess(columns: Iterable[str], given: Mapping[str, str]) -> dict[str, str]:
    """A mapping to offer, which keeps what was given. Empty text where no column fits."""
    free = {plain_name(column): column for column in columns}
    mapping = {
        option: free.pop(plain_name(name), "") if option in _SUGGESTED_BY else name
        for option, name in given.items()
        if not name or option not in _SUGGESTED_BY or plain_name(name) in free
    }
    for option, likely in _SUGGESTED_BY.items():
        patterns = likely.split()
        fitting = (n for each in patterns for n in free if re.fullmatch(each, snake_name(free[n])))
        if option not in mapping:
            mapping[option] = free.pop(next(fitting, ""), "")
    if mapping["target_column"] and "targettype" not in free:
        mapping.setdefault("target_type", _type_named_by(mapping["target_column"]))
    return mapping


def _type_named_by(column: str) -> str:
    noun = re.sub(r"_(id|no|number)$|_?#$", "", snake_name(column))
    return _TARGET_TYPES.get(noun, "run" if noun in {"target", "id"} else noun)


class MappedSheet:
    """An origin. A column that the mapping does not mention is read as in the desk's own sheets."""

    NAME = ours.NAME

    def __init__(self, mapping: Mapping[str, str]) -> None:
        self.TITLE = "Mapped columns" if "target_column" in mapping else ours.TITLE
        self._mapping = mapping
        self._target = mapping.get("target_column", "target_id")
        self._has_numbers = False

    def knows(self, columns: Set[str]) -> bool:
        return not self.missing_from(columns)

    def missing_from(self, columns: Set[str]) -> list[str]:
        """Empty text stands for the target, if no column is named as that."""
        named = [self._mapping.get(option) for option in _SUGGESTED_BY]
        missing = [name for name in named if name and plain_name(name) not in columns]
        has_target = ours.knows(columns) or (self._target and plain_name(self._target) in columns)
        return missing or ([] if has_target else [""])

    def renamed(self, row: Row) -> Row:
        """With the desk's names for its columns, and the values that hold for every row."""
        names = {plain_name(name): name for name in row.values}
        values, headings = dict(row.values), dict(row.headings)
        chosen = {to: self._mapping[by] for by, to in _STANDS_FOR.items() if by in self._mapping}
        taken = {to: names.get(plain_name(name)) for to, name in chosen.items() if name}
        fixed = {n: self._mapping[n] for n in ours.KEYWORDS if n in self._mapping}
        for name in taken.values():
            is_the_id = name == names.get(plain_name(self._mapping.get("id_column", "id")))
            if name and not is_the_id and snake_name(name) not in EXECUTION_IDS:
                values.pop(name, None)
        for to in (*chosen, *fixed, *(["target"] if "target_id" in chosen else ())):
            # A column that has the desk's name, but not its meaning, is kept under another.
            if (other := names.get(plain_name(to))) in values:
                values[f"sheet_{to}"] = values.pop(other)
        for to, name in taken.items():
            values[to] = row.values[name] if name else None
            headings[to] = row.headings.get(name or "", chosen[to])
        return replace(row, values=values | fixed, headings=headings)

    def read(self, row: Fields) -> Draft:
        if "target_column" in self._mapping and _SUMMARY.fullmatch(str(row.raw("target_id"))):
            cause = f"{row.raw('target_id')!r} sums up other rows, and is no feedback"
            raise Invalid.field(row.heading("target_id"), cause)
        usual = {
            "source": "human",
            "category": "rating" if row.raw("score") is not None else "comment",
            "target_type": _type_named_by(self._target),
        }
        lacking = {name: word for name, word in usual.items() if not row.has(name)}
        id_column, date_column = (self._mapping.get(f"{n}_column", n) for n in ("id", "date"))
        draft = ours.read_sheet(row, id_column, date_column, lacking)
        score = draft.body.get("payload", {}).get("score")
        # The survey reads every row once before any counts, so this holds for the whole file.
        self._has_numbers |= isinstance(score, int | float) and not isinstance(score, bool)
        if isinstance(score, str) and self._has_numbers and "target_column" in self._mapping:
            row.score("score")  # Among numbers a word is no grade, and this raises why.
        return draft
