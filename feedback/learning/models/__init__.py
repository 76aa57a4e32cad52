from feedback.learning.models.projections import (
    Checkpoint,
    Episode,
    Example,
    Failure,
    Generation,
    State,
    Tally,
)
from feedback.learning.models.signals import Definition, Pattern, Signal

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
