"""What can become of a row, and the count of each."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto

from feedback.transfer.importing.preparing import Prepared
from feedback.transfer.reading.rows import BadRow


class Skipped(Enum):
    KNOWN = auto()
    ERASED = auto()


#: A row that is `Prepared` is a new one.
type Outcome = Prepared | Skipped | BadRow


@dataclass
class Tally:
    added: int = 0
    known: int = 0
    erased: int = 0
    bad: int = 0

    @property
    def rows(self) -> int:
        return self.added + self.known + self.erased + self.bad

    def count(self, outcomes: Iterable[Outcome]) -> None:
        for outcome in outcomes:
            self.added += isinstance(outcome, Prepared)
            self.known += outcome is Skipped.KNOWN
            self.erased += outcome is Skipped.ERASED
            self.bad += isinstance(outcome, BadRow)
