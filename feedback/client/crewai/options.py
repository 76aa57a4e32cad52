"""How one flow's questions are asked and answered."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from crewai.flow import Flow, PendingFeedbackContext, flow_config

from feedback.client.errors import Misconfigured
from feedback.client.manager import FeedbackManager, SyncFeedbackManager
from feedback.client.resuming.targets import BaseOptions


@dataclass(frozen=True, kw_only=True)
class FlowOptions(BaseOptions):
    describe: Callable[[PendingFeedbackContext, Any], Mapping[str, Any] | None] | None = None
    approve: str | None = None
    reject: str | None = None
    editable: bool = False
    #: Seconds to wait for the answer, instead of pausing.
    wait: float | None = None
    result: Callable[[Any], Any] | None = None
    manager: FeedbackManager | SyncFeedbackManager | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.wait is not None and not (type(self.wait) in {int, float} and self.wait > 0):
            raise Misconfigured(f"`wait` takes a number of seconds above 0, not {self.wait!r}.")


@dataclass(frozen=True)
class FeedbackStep:
    """A method that asks the desk, as the running code defines it."""

    options: FlowOptions
    emit: Sequence[str]

    def routes(self, outcome: str | None) -> bool:
        return outcome in self.emit if self.emit else outcome is None


def steps_of(flow_class: type[Flow]) -> dict[str, FeedbackStep]:
    steps = {}
    for name, method in flow_class.flow_definition().methods.items():
        if (asks := method.human_feedback) is not None:
            provider = asks.provider or flow_config.hitl_provider
            if isinstance(provider, FlowOptions):
                steps[name] = FeedbackStep(provider, asks.emit or ())
    return steps
