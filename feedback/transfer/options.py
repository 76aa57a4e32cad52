"""What a person can say about how to read a file. Each is a flag, and a field of the console."""

import io
from datetime import datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from feedback.client.wire.base import Identifier, Text, Wire
from feedback.transfer.reading.times import ORDERS


def _check_date_format(text: str) -> str:
    if text in ORDERS:
        return text
    sample = datetime.fromisoformat("2026-11-23T04:05:06+00:00")
    try:
        if datetime.strptime(sample.strftime(text), text).date() == sample.date():  # noqa: DTZ007
            return text
    except Exception:  # noqa: S110 (a repeated directive raises the regular expression's error)
        pass
    raise ValueError("must be day-first, month-first, or a pattern such as %d/%m/%Y %H:%M")


def _check_encoding(name: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(b"\xff\xfe\0\0"), name, "surrogateescape").read()
    except (LookupError, ValueError):
        raise ValueError("must name an encoding, such as utf-8, cp1251 or shift_jis") from None
    return name


class Mapping(Wire):
    """Which column holds what. Empty text says that none does."""

    target_column: Text | None = Field(None, description="names what each row is about")
    score_column: Text | None = Field(None, description="holds the score")
    comment_column: Text | None = Field(None, description="holds the comment")
    date_column: Text | None = Field(None, description="says when the feedback was given")
    id_column: Text | None = Field(None, description="tells a row from every other")
    subject_column: Text | None = Field(None, description="names the customer, for erasure")
    target_type: Identifier | None = Field(None, description="for every row, such as run or ticket")
    source: Identifier | None = Field(None, description="for every row, such as evaluator")
    category: Identifier | None = Field(None, description="for every row, such as quality")


class Options(Mapping):
    sheet: Identifier | None = None
    date_format: Annotated[Identifier, AfterValidator(_check_date_format)] | None = None
    decimal: Literal["point", "comma"] | None = None
    encoding: Annotated[Identifier, AfterValidator(_check_encoding)] | None = None

    @property
    def mapping(self) -> dict[str, str]:
        return self.model_dump(include=set(Mapping.model_fields), exclude_none=True)
