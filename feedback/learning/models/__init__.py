from feedback.learning.models.definitions import Definition
from feedback.learning.models.projections import (
    Checkpoint,
    Episode,
    Example,
    Failure,
    Generation,
    State,
    Tally,
)
from feedback.learning.models.signals import Pattern, Signal

__all__ = [
    "Checkpoint",
    "Definition",
    "Episode",
    "Example",
    "Failure",
    "Generation",
    "Pattern",
    "Signal",
    "State",
    "Tally",
]
