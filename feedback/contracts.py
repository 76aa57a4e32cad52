"""The protocols that users implement."""

from typing import Any, Protocol


class RedactionPolicy(Protocol):
    """Named by `FEEDBACK_REDACTION_POLICY`. Runs before anything is stored."""

    def __call__(self, document: Any, /) -> Any:
        """A copy of a JSON document, of the same shape, with what must not be kept replaced.

        If this raises, the write is refused and nothing is stored.
        """
