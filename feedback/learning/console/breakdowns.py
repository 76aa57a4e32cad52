"""Time to decision, the grid of reactions, and edit labels."""

from dataclasses import dataclass
from itertools import accumulate

from feedback.client.wire.signals import Explicitness, Polarity
from feedback.domain.actors import Actor
from feedback.learning.console import words
from feedback.learning.console.charts import Bar, Figure, bars
from feedback.learning.console.focus import Focus
from feedback.learning.queries import figures


@dataclass(frozen=True)
class Waits:
    bars: list[Bar]
    #: The label of the bar that holds it.
    median: str


def time_to_decision(focus: Focus, actor: Actor) -> Waits | None:
    """From the first bar that has any to the last."""
    found = figures.time_to_decision(focus.period, actor=actor)
    filled = [index for index, bar in enumerate(found) if bar.count]
    if not filled:
        return None
    shown = bars([_wait(focus, bar) for bar in found[filled[0] : filled[-1] + 1]])
    so_far = list(accumulate(bar.figure.count for bar in shown))
    middle = next(index for index, count in enumerate(so_far) if count * 2 >= so_far[-1])
    return Waits(shown, shown[middle].label)


def _wait(focus: Focus, bar: figures.Bar) -> tuple[str, Figure]:
    url = focus.signals(
        by="people", explicitness=Explicitness.EXPLICIT, from_ms=bar.from_ms, below_ms=bar.below_ms
    )
    return words.between(bar.from_ms, bar.below_ms), Figure(bar.count, url)


def grid(focus: Focus, actor: Actor) -> dict[str, list[Bar]]:
    """A row for each explicitness. A cell's bar is its share of all."""
    counts = figures.grid(focus.period, actor=actor)

    def cell(explicitness: str, polarity: str) -> Bar:
        url = focus.signals(by="people", explicitness=explicitness, polarity=polarity)
        count = counts[explicitness, polarity]
        return Bar(polarity, Figure(count, url), words.percent(count / counts.total()))

    if not counts:
        return {}
    return {row.value: [cell(row.value, each.value) for each in Polarity] for row in Explicitness}


def edit_labels(focus: Focus, actor: Actor) -> list[Bar]:
    counts = figures.edit_labels(focus.period, actor=actor)
    return bars(
        [
            (words.spaced(label), Figure(count, focus.signals(label=label)))
            for label, count in sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))
        ]
    )
