"""What the button that sends a decision says: what it will send, in any dialect."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from feedback.client.dialects import Item
from feedback.client.documents import Path, differences, dotted, value_at
from feedback.client.wire.requests import ActionDecision, Verdict
from reviews.console.display.text import json_text, spelled_out

_MOST_CHANGES_NAMED = 3
_LONGEST_VALUE = 30
_VERBS = {
    Verdict.APPROVE: "approve",
    Verdict.EDIT: "approve",
    Verdict.RESPOND: "answer",
    Verdict.REJECT: "reject",
}


def label_for(
    items: Sequence[Item], actions: Sequence[ActionDecision], *, endorses: bool = False
) -> str:
    """Such as "Approve, with amount 50", or "Approve 2 calls and reject 1"."""
    changes = [
        _change(action.value, path, within=item.name if len(items) > 1 else None)
        for item, action in zip(items, actions, strict=True)
        if action.decision is Verdict.EDIT
        for path in differences(item.args, action.value)
    ]
    if len(changes) > _MOST_CHANGES_NAMED:
        named = _MOST_CHANGES_NAMED - 1
        changes[named:] = [f"{len(changes) - named} more changes"]
    verdicts = "Approve the proposal" if endorses else _verdicts(actions)
    return f"{verdicts}, with {_listed(changes)}" if changes else verdicts


def _verdicts(actions: Sequence[ActionDecision]) -> str:
    if len(actions) == 1:
        (action,) = actions
        if action.decision is Verdict.RESPOND:
            return f"Send {_in_brief(action.value) or 'answer'}"
        return _VERBS[action.decision].capitalize()
    counts = Counter(_VERBS[action.decision] for action in actions)
    verbs = [verb for verb in dict.fromkeys(_VERBS.values()) if counts[verb]]
    parts = [f"{verb} {counts[verb]}" for verb in verbs]
    parts[0] += " call" if counts[verbs[0]] == 1 else " calls"
    return _listed(parts).capitalize()


def _change(edited: Any, path: Path, *, within: str | None) -> str:
    name = spelled_out(dotted(*filter(None, [within]), *path))
    try:
        value = _in_brief(value_at(edited, path))
    except LookupError:
        return f"no {name}"
    return f"{name} {value}" if value else f"{name} changed"


def _in_brief(value: Any) -> str | None:
    """A value whole or not at all: part of one could mislead."""
    is_text = isinstance(value, str)
    if isinstance(value, dict | list) or (is_text and "\n" in value):
        return None
    text = f"“{spelled_out(value)}”" if is_text else json_text(value)
    return text if len(text) <= _LONGEST_VALUE else None


def _listed(parts: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
