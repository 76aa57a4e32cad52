"""What `doctor` finds."""

from dataclasses import dataclass
from enum import StrEnum


class Verdict(StrEnum):
    OK = "ok"
    WARNING = "warning"
    FAULT = "FAULT"


@dataclass(frozen=True)
class Finding:
    verdict: Verdict
    detail: str
    #: How to mend it, unless the detail says so.
    cure: str = ""


def ok(detail: str) -> Finding:
    return Finding(Verdict.OK, detail)


def warning(detail: str, cure: str) -> Finding:
    return Finding(Verdict.WARNING, detail, cure)


def fault(detail: str, cure: str) -> Finding:
    return Finding(Verdict.FAULT, detail, cure)
