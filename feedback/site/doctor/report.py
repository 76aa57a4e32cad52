"""Running checks, none of which can end or hang the rest, and printing what they find."""

import re
import shutil
import textwrap
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import TextIO

from feedback.domain.findings import Finding, Verdict, fault
from feedback.site.monitoring.timed_call import TimedCall

type Check = Callable[[], Iterable[Finding]]

_PATIENCE_SECONDS = 15
_PASSWORD_IN_URL = re.compile(r"(://[^\s:/@]*:)\S+@")


class Report:
    def __init__(self, out: TextIO) -> None:
        self._out = out
        self._counts: Counter[Verdict] = Counter()

    def run(self, subject: str, check: Check, *, seconds: float = _PATIENCE_SECONDS) -> bool:
        """Whether all is well."""
        findings: list[Finding] = []
        attempt = TimedCall(lambda: findings.extend(check()))
        if not attempt.ends_within(seconds):
            findings.append(fault(f"No answer in {seconds} seconds.", "See what is hanging."))
        elif attempt.error is not None:
            said = f"The check failed: {type(attempt.error).__name__}: {attempt.error}"
            findings.append(fault(said, "Mend any other faults, and run `doctor` again."))
        self.add(subject, findings)
        return all(finding.verdict is Verdict.OK for finding in findings)

    def add(self, subject: str, findings: Iterable[Finding]) -> None:
        for finding in findings:
            self._counts[finding.verdict] += 1
            lead = f"{finding.verdict:<9}{subject:<13}"
            self._write(lead, finding.detail)
            if finding.cure:
                self._write("Mend: ".rjust(len(lead)), finding.cure)

    def skip(self, subjects: Sequence[str], for_want_of: str) -> None:
        self._write("skipped".ljust(9), f"{', '.join(subjects)}: these need {for_want_of}.")

    def finish(self) -> int:
        """The exit code."""
        faults, warnings = self._counts[Verdict.FAULT], self._counts[Verdict.WARNING]
        self._out.write(f"\n{_counted(faults, 'fault')}, {_counted(warnings, 'warning')}.\n")
        self._out.flush()
        return 1 if faults else 0

    def _write(self, lead: str, text: str) -> None:
        lines = [" ".join(_PASSWORD_IN_URL.sub(r"\1***@", text).split())]
        if self._out.isatty():
            width = max(shutil.get_terminal_size().columns - len(lead), 40)
            lines = textwrap.wrap(lines[0], width, break_long_words=False, break_on_hyphens=False)
        self._out.write(lead + f"\n{' ' * len(lead)}".join(lines) + "\n")
        self._out.flush()


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
