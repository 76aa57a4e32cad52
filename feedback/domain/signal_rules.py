"""Signal rules: which signals they count, and what is inferred when there are enough."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Literal, NamedTuple

from pydantic import Field

from feedback.client.wire.base import Identifier, Seconds, Wire
from feedback.client.wire.signals import Inference, KnownInference, Polarity
from feedback.domain.classifier import SignalAction, may_infer

#: Counting stops at the threshold, and runs while the project's lock is held.
HIGHEST_THRESHOLD = 10_000
#: The fields that all of a scope's signals share.
SCOPE_FIELDS = {
    "task": ("producer", "task_type"),
    "partition": ("partition_key",),
    "producer": ("producer",),
}

_DAWN = datetime(1, 1, 2, tzinfo=UTC)


class Kind(NamedTuple):
    """All that a predicate can tell of a signal."""

    producer: str
    task_type: str
    artifact_type: str
    action: str


class Predicate(Wire):
    action: Identifier | None = None
    producer: Identifier | None = None
    task_type: Identifier | None = None
    task_type_prefix: Identifier | None = None
    artifact_type: Identifier | None = None

    def matches(self, kind: Kind) -> bool:
        return kind.task_type.startswith(self.task_type_prefix or "") and all(
            getattr(self, name) in {None, value} for name, value in kind._asdict().items()
        )


class SignalRule(Wire):
    applies_when: Predicate = Field(default_factory=Predicate, description="All must hold.")
    threshold: int = Field(strict=True, ge=1, le=HIGHEST_THRESHOLD)
    window_seconds: Seconds
    result_if_met: Literal["whitelist", "blacklist"]
    result_if_unmet: KnownInference | None = Field(
        default=None, description="`null` means the action's own inference."
    )
    scope: Literal["task", "partition", "producer"] = "task"
    priority: int = Field(default=0, strict=True, ge=-(10**9), le=10**9)
    active: bool = Field(default=True, strict=True)

    @property
    def window(self) -> timedelta:
        return timedelta(seconds=self.window_seconds)

    @property
    def polarities(self) -> list[str]:
        """An approval is no ground for a blacklisting, nor a rejection for a whitelisting."""
        return [each.value for each in Polarity if may_infer(each, Inference(self.result_if_met))]

    def counts(self, kind: Kind, polarity: str) -> bool:
        return polarity in self.polarities and self.applies_when.matches(kind)

    def window_start(self, end: datetime) -> datetime:
        return end - self.window if end - _DAWN > self.window else min(end, _DAWN)


class Stretch(NamedTuple):
    """Signals that follow one another with no empty window between them."""

    first: datetime
    #: The end of its last window that reaches the threshold.
    met: datetime
    last: datetime


def stretches_that_meet(rule: SignalRule, times: Sequence[datetime]) -> list[Stretch]:
    """`times` are those at which a scope's counted signals occurred, in order."""
    found: list[Stretch] = []
    window, first, met = rule.window, 0, None
    for index, moment in enumerate(times):
        oldest = index + 1 - rule.threshold
        if oldest >= first and moment - times[oldest] <= window:
            met = moment
        if index + 1 == len(times) or times[index + 1] - moment > window:
            if met is not None:
                found.append(Stretch(times[first], met, moment))
            first, met = index + 1, None
    return found


@dataclass(frozen=True)
class Inferred:
    inference: Inference
    rule_id: str | None = None


def infer(action: SignalAction, rules: Mapping[str, SignalRule], met: Collection[str]) -> Inferred:
    """`rules` are those that apply to a signal, by id; `met` names those at their threshold."""
    ranked = sorted(rules, key=lambda name: (name not in met, -rules[name].priority, name))
    for name in ranked:
        result = rules[name].result_if_met if name in met else rules[name].result_if_unmet
        if result is None:
            break
        if may_infer(action.polarity, Inference(result)):
            return Inferred(Inference(result), name)
    return Inferred(action.inference)
