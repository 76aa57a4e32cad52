"""The reasons to hold an answer for an operator that can be found before the graph runs."""

from collections.abc import Collection

from feedback.client.documents import digest_of
from feedback.client.langgraph.answers import PendingAnswer
from feedback.client.langgraph.guard import Guard
from feedback.client.langgraph.notes import QuestionNote
from feedback.client.langgraph.settings import RunSettings, cannot_restore
from feedback.client.wire.threads import Outcome

NO_CHECKPOINTER = (
    "The question is asked in a subgraph that was compiled with `checkpointer=False`, so no answer "
    "can reach it. Compile the subgraph without that argument."
)
_MOST_NAMED = 10


def holds(guard: Guard, answers: Collection[PendingAnswer]) -> dict[str, Outcome]:
    """The outcome of each answer that must be held, by interrupt id."""
    notes = guard.notes
    approved = {each.delivery.interrupt_id for each in answers if each.is_plain_approval}
    approved |= {id_ for id_, receipt in notes.receipts.items() if receipt.is_plain_approval}
    # A resumed function starts again from its top, so it passes every other question within it.
    at_risk = {
        question.owner
        for question in notes.questions.values()
        if question.interrupt_id not in approved and not question.by_middleware
    }
    found = {each.delivery.interrupt_id: _hold(guard, each, at_risk) for each in answers}
    return {interrupt_id: outcome for interrupt_id, outcome in found.items() if outcome}


def _hold(guard: Guard, answer: PendingAnswer, at_risk: set[str]) -> Outcome | None:
    if guard.settings.missing:
        return held_for_settings(guard.settings)
    delivery = answer.delivery
    if (
        question := guard.notes.questions.get((delivery.interrupt_id, delivery.fingerprint))
    ) is None:
        return None
    if not question.has_checkpointer:
        return Outcome(state="needs_operator", cause=NO_CHECKPOINTER)
    if question.owner in at_risk and not question.by_middleware:
        return _held_for_its_code(guard, answer, question)
    return None


def held_for_settings(settings: RunSettings) -> Outcome:
    return Outcome(state="needs_operator", cause=f"{cannot_restore(settings.missing)} Then retry.")


def _held_for_its_code(
    guard: Guard, answer: PendingAnswer, question: QuestionNote
) -> Outcome | None:
    if guard.options.version is not None or answer.delivery.version is not None:
        return None
    then, now = question.code, guard.code_behind(question.path, question.tools)
    changed = sorted(name for name in then | now if then.get(name) != now.get(name))
    # The override names this exact code, so that accepting one deploy does not accept the next.
    override = f"code-{digest_of(now)[:32]}"
    if not changed or answer.delivery.overridden == override:
        return None
    names = ", ".join(f"`{name}`" for name in changed[:_MOST_NAMED])
    more = f" and {len(changed) - _MOST_NAMED} more" if len(changed) > _MOST_NAMED else ""
    risk = (
        "That code also asks a question that was not approved, and might now go ahead with it."
        if answer.is_plain_approval
        else "The new code might no longer ask, and go ahead as if it had been approved."
    )
    cause = f"The code that asked has changed since the thread paused: {names}{more}. {risk}"
    return Outcome(state="needs_operator", cause=cause, override=override)
