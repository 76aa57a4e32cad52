"""What `doctor` finds."""

from dataclasses import dataclass
from enum import StrEnum


class Severity(StrEnum):
    OK = "ok"
    WARNING = "warning"
    FAULT = "FAULT"


@dataclass(frozen=True)
class Finding:
    verdict: Severity
    detail: str
    #: How to mend it, unless the detail says so.
    cure: str = ""


def ok(detail: str) -> Finding:
    return Finding(Severity.OK, detail)


def warning(detail: str, cure: str) -> Finding:
    return Finding(Severity.WARNING, detail, cure)


def fault(detail: str, cure: str) -> Finding:
    return Finding(Severity.FAULT, detail, cure)
