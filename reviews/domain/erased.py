"""How a request reads to a program once its content is erased."""

from feedback.client.wire.requests import RequestState

#: The answer may have been an edit, so a caller must not go ahead with what it asked.
ERASED_STATE = "erased"
GO_AHEAD = frozenset({RequestState.APPROVED, RequestState.ANSWERED})


def once_erased(state: str) -> str:
    """A refusal is still true without its content."""
    return ERASED_STATE if state in GO_AHEAD else state
