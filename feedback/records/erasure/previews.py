"""What an erasure would take, for an admin to read first."""

from dataclasses import dataclass
from itertools import batched

from feedback.domain.actors import Actor
from feedback.records.erasure import hooks
from feedback.records.erasure.hooks import ErasureStep
from feedback.records.erasure.reach import Reach, reach_of
from feedback.records.erasure.wire import Erasure
from feedback.records.models import Event

_MOST_LISTED = 50
_AT_A_TIME = 500


@dataclass(frozen=True)
class Listing:
    count: int
    #: The latest of them.
    events: list[Event]

    @classmethod
    def of(cls, events: list[Event]) -> "Listing":
        latest = sorted(events, key=lambda event: event.position)[-_MOST_LISTED:]
        whole = Event.objects.filter(pk__in=[event.id for event in latest])
        return cls(len(events), list(whole.order_by("-position")))

    @property
    def unlisted(self) -> int:
        return self.count - len(self.events)


@dataclass(frozen=True)
class Preview:
    events: int
    requests: int
    named: Listing
    followed: Listing
    kept: Listing
    threads: list[str]
    #: Of the events that go.
    subjects: list[str]
    #: All else that goes, a line for each kind.
    beside: list[str]


def preview_of(erasure: Erasure, *, actor: Actor) -> Preview:
    reach = reach_of(erasure, actor=actor)
    events, steps = reach.events, _steps_of(reach)
    is_of_a_subject = reach.subject_id is not None
    return Preview(
        events=len(events),
        requests=sum(event.is_request for event in events),
        named=Listing.of(reach.named if is_of_a_subject else events),
        followed=Listing.of(reach.followed if is_of_a_subject else []),
        kept=Listing.of(reach.kept),
        threads=sorted(reach.threads),
        subjects=sorted({event.subject_id for event in events if event.subject_id}),
        beside=[line for c in hooks.erasure_counters for line in c(actor.project_id, steps)],
    )


def _steps_of(reach: Reach) -> list[ErasureStep]:
    ids = batched((event.id for event in reach.events), _AT_A_TIME)
    return [
        *(ErasureStep(some, scope=reach.scope) for some in ids),
        *(ErasureStep((), thread_id=name, scope=reach.scope) for name in reach.threads),
    ]
