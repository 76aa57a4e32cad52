from typing import NamedTuple


class Figure(NamedTuple):
    """A measure and, if it has one, the target that it is held to."""

    name: str
    value: float
    unit: str
    at_most: float | None = None
    at_least: float | None = None

    @property
    def is_missed(self):
        too_high = self.at_most is not None and self.value > self.at_most
        return too_high or (self.at_least is not None and self.value < self.at_least)

    def __str__(self):
        line = f"{self.name:<66}{self.value:9.2f} {self.unit:<9}"
        if self.at_most is None and self.at_least is None:
            return line.rstrip()
        target = f"at least {self.at_least:g}" if self.at_least else f"at most {self.at_most:.3g}"
        return f"{line}{target}: {'MISSED' if self.is_missed else 'met'}"
