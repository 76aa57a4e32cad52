"""The moves that a feedback event may make. Every change of status is checked here."""

from feedback.client.errors import IllegalMove
from feedback.client.wire.events import FeedbackStatus as Status

MOVES: dict[Status, frozenset[Status]] = {
    Status.RECEIVED: frozenset(
        {Status.ACKNOWLEDGED, Status.REJECTED, Status.CANCELLED, Status.EXPIRED}
    ),
    Status.ACKNOWLEDGED: frozenset(
        {Status.HANDLED, Status.REJECTED, Status.CANCELLED, Status.EXPIRED}
    ),
    Status.HANDLED: frozenset({Status.RESOLVED, Status.REJECTED, Status.CANCELLED}),
    Status.RESOLVED: frozenset(),
    Status.REJECTED: frozenset(),
    Status.CANCELLED: frozenset(),
    Status.EXPIRED: frozenset(),
}
_ONWARD = (Status.RECEIVED, Status.ACKNOWLEDGED, Status.HANDLED, Status.RESOLVED)


def is_open(status: Status) -> bool:
    return bool(MOVES[status])


def path_to(status: Status) -> tuple[Status, ...]:
    """The shortest path from `received` to this status, including both ends."""
    if status in _ONWARD:
        return _ONWARD[: _ONWARD.index(status) + 1]
    return Status.RECEIVED, status


def is_change(current: Status, wanted: Status) -> bool:
    """Whether a move changes anything. Raises `IllegalMove` if it is not allowed."""
    if wanted == current:
        return False
    if wanted not in MOVES[current]:
        raise IllegalMove(
            f"Feedback that is {current} cannot become {wanted}.", current=current, wanted=wanted
        )
    return True
