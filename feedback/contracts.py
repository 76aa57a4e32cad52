"""The protocols that users implement."""

from collections.abc import Mapping
from typing import Any, Protocol


class RedactionPolicy(Protocol):
    """Named by `FEEDBACK_REDACTION_POLICY`. Runs before anything is stored."""

    def __call__(self, document: Any, /) -> Any:
        """A copy of a JSON document, of the same shape, with what must not be kept replaced.

        If this raises, the write is refused and nothing is stored.
        """


class Projection(Protocol):
    """Named in `FEEDBACK_PROJECTIONS`. Folds signals, in their JSON form, into a state per key."""

    name: str

    def accepts(self, signal: Mapping[str, Any]) -> bool: ...

    def key(self, signal: Mapping[str, Any]) -> str: ...

    def fold(self, state: Any | None, signal: Mapping[str, Any]) -> Any:
        """The key's next state, as JSON. `state` is None at first.

        It must be pure: a rebuild folds the same signals again, and has to end in the same state.
        """
