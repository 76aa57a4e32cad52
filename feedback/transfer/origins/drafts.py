"""What a row asks to have stored, before it is validated."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

#: The key of an event's metadata that says where an import found it.
IMPORTED = "imported"


@dataclass(frozen=True)
class Draft:
    #: As for `POST /feedback`.
    body: dict[str, Any]
    #: The id that its origin gave it.
    own_id: str | None = None
    status: Any = None
    resolution: Any = None
    signals: Any = None
    is_request: bool = False
    is_erased: bool = False
    #: The sheet's own id for the row.
    row_id: str | None = None
    #: The body that release 0.1 made of the row, if that differs. It knows the row by that.
    former_body: dict[str, Any] | None = None
    #: Why the row is bad, unless release 0.1 has imported it.
    fault: str | None = None


def without_gaps(**values: Any) -> dict[str, Any]:
    return filled(values)


def filled(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def keyword(value: Any, known: Iterable[str]) -> Any:
    """One of the known words if it is one but for case, spacing or a full stop; else itself."""
    if not isinstance(value, str):
        return value
    word = "_".join(unicodedata.normalize("NFKC", value).lower().removesuffix(".").split())
    return word if word in known else value


def scored(name: Any, score: Any, value: Any, comment: Any, correction: Any) -> dict[str, Any]:
    """The parts of an event that are the same for every tool's scores."""
    is_rating = score is not None or value is not None
    payload = {"name": name, "score": score, "value": value, "comment": comment}
    return {
        "category": "correction" if correction else "rating" if is_rating else "comment",
        "feedback_type": name,
        "payload": payload | without_gaps(correction=correction or None),
    }


def first_target(**ids: Any) -> dict[str, Any] | None:
    return next(({"type": kind, "id": it} for kind, it in ids.items() if it is not None), None)
