"""A decision, its factors and its evidence, as a page shows them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from feedback.client.wire.requests import Link
from feedback.provenance.models import Record
from feedback.provenance.reading import Fields


@dataclass(frozen=True)
class Evidence:
    number: int
    kind: str
    summary: str
    source: str
    url: str
    confidence: int | None
    details: dict[str, Any]


@dataclass(frozen=True)
class Factor:
    name: str
    value: Any
    #: As the agent declared it. A negative one speaks against the decision.
    weight: float | None
    #: Its size beside the heaviest factor's, in percent.
    bar: int
    evidence: list[int]

    @property
    def is_against(self) -> bool:
        return (self.weight or 0) < 0

    @property
    def signed_weight(self) -> str:
        return f"{self.weight or 0:+.3g}".replace("-", "\N{MINUS SIGN}")


@dataclass(frozen=True)
class Decision:
    action: str
    alternatives: list[str]
    confidence: int | None
    policies: list[str]
    factors: list[Factor]

    @property
    def has_weights(self) -> bool:
        return any(factor.weight is not None for factor in self.factors)


def cited_by(decision: Record) -> list[str]:
    """The ids of its evidence, in the order in which the page names them."""
    body = Fields(decision.body)
    citing = (*_heaviest_first(body), body)
    return list(dict.fromkeys(each for part in citing for each in part.texts("evidence_ids")))


def decision_from(record: Record, evidence: Sequence[Record]) -> Decision:
    body, numbers = Fields(record.body), {e.record_id: n for n, e in enumerate(evidence, 1)}
    factors, action = _heaviest_first(body), body.text("selected_action")
    heaviest = max(map(_size, factors), default=0) or 1
    return Decision(
        action=action,
        alternatives=[each for each in body.texts("candidate_actions") if each != action],
        confidence=body.percent("confidence"),
        policies=body.texts("policy_references"),
        factors=[
            Factor(
                name=factor.text("name"),
                value=factor.raw.get("value"),
                weight=factor.number("weight"),
                bar=round(100 * _size(factor) / heaviest),
                evidence=sorted({numbers[i] for i in factor.texts("evidence_ids") if i in numbers}),
            )
            for factor in factors
        ],
    )


def evidence_from(number: int, record: Record) -> Evidence:
    body = Fields(record.body)
    source, reference = body.part("source"), body.text("content_reference")
    url = _web_address(source.text("uri")) or _web_address(reference)
    names = (source.text("source_id"), source.text("uri"), reference)
    return Evidence(
        number=number,
        kind=body.text("evidence_type").replace("_", " "),
        summary=body.text("summary"),
        source=" · ".join(dict.fromkeys(name for name in names if name and name != url)),
        url=url,
        confidence=body.percent("confidence"),
        details=dict(body.part("metadata").raw),
    )


def _heaviest_first(decision: Fields) -> list[Fields]:
    return sorted(decision.parts("factors"), key=_size, reverse=True)


def _size(factor: Fields) -> float:
    return abs(factor.number("weight") or 0)


def _web_address(text: str) -> str:
    with suppress(ValueError):
        return Link(url=text).url
    return ""
