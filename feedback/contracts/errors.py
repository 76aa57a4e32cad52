"""What an extension raises to tell the desk how to go on."""


class TryLater(Exception):
    """A failure that may pass. `seconds` is a `Retry-After`, if any."""

    def __init__(self, cause: str, *, seconds: float | None = None) -> None:
        super().__init__(cause)
        self.seconds = seconds


class GiveUp(Exception):
    """A failure that only a person can mend. Say the cause and the cure."""


class NotYet(Exception):
    """Raised by work that is pacing itself. It is no failure, and uses up no try."""

    def __init__(self, seconds: float) -> None:
        super().__init__(seconds)
        self.seconds = seconds


class Refusal(GiveUp):
    """Raised by middleware, with its reason: the event is not stored, or the handler not run."""
