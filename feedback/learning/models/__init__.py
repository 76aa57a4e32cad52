from feedback.learning.models.definitions import Definition
from feedback.learning.models.projections import Checkpoint, Example, Generation, State, Tally
from feedback.learning.models.signals import Pattern, Signal

__all__ = [
    "Checkpoint",
    "Definition",
    "Example",
    "Generation",
    "Pattern",
    "Signal",
    "State",
    "Tally",
]
