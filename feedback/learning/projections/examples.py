"""Each artifact's newest whitelisting."""

from collections.abc import Iterable, Sequence
from uuid import uuid5

from feedback.client.documents import canonical
from feedback.client.wire.signals import Inference
from feedback.learning.models import Example, Signal
from feedback.learning.projections.upserts import upsert

_ARTIFACT = ("producer", "task_type", "artifact_type", "artifact_id")


def chosen(signals: Iterable[Signal], generation: int) -> list[Example]:
    """As unsaved rows, one for each artifact."""
    in_order = sorted(signals, key=lambda signal: (signal.occurred_at, signal.position))
    examples = (_as_example(signal, generation) for signal in in_order if signal.is_example)
    return list({example.id: example for example in examples}.values())


def _as_example(signal: Signal, generation: int) -> Example:
    artifact = [getattr(signal, name) for name in _ARTIFACT]
    return Example(
        id=uuid5(signal.project_id, canonical([generation, *artifact])),
        project_id=signal.project_id,
        generation=generation,
        producer=signal.producer,
        task_type=signal.task_type,
        signal_id=signal.id,
        occurred_at=signal.occurred_at,
        position=signal.position,
    )


def add(examples: Sequence[Example]) -> None:
    upsert(
        examples,
        "SET signal_id = excluded.signal_id, occurred_at = excluded.occurred_at, "
        '"position" = excluded."position" '
        'WHERE (excluded.occurred_at, excluded."position") > '
        '(stored.occurred_at, stored."position")',
    )


def subtract(signals: Iterable[Signal], generation: int, *, up_to: int | None = None) -> None:
    """Where one of these stood for its artifact, the next newest up to a position takes over."""
    for signal in (signal for signal in signals if signal.is_example):
        standing = Example.objects.filter(pk=_as_example(signal, generation).id, signal=signal.id)
        if standing.delete()[0]:
            add(chosen(_runner_up(signal, up_to), generation))


def _runner_up(signal: Signal, up_to: int | None) -> list[Signal]:
    # By the artifact's id alone: with the task named, SQLite would read all of the task's signals.
    others = Signal.objects.filter(
        project=signal.project_id,
        artifact_id=signal.artifact_id,
        is_counted=True,
        is_automatic=False,
        inference=Inference.WHITELIST.value,
        **({} if up_to is None else {"position__lte": up_to}),
    )
    newest_first = others.defer("payload").order_by("-occurred_at", "-position")
    same = (o for o in newest_first if all(getattr(o, n) == getattr(signal, n) for n in _ARTIFACT))
    return [found] if (found := next(same, None)) else []
