"""Which events are on a thread. A contract test holds this to the desk's own rule."""

from collections.abc import Iterable

from feedback.client.wire.events import ExecutionContext, FeedbackEvent


def is_on_thread(event: FeedbackEvent, thread_id: str, *, among: Iterable[FeedbackEvent]) -> bool:
    context = event.execution_context or ExecutionContext()
    threads = {context.thread_id, _target(event, "thread")} - {None}
    own_ids = {context.run_id, context.checkpoint_id, str(event.feedback_id)}
    is_correlated_by_default = context.thread_id is None and event.correlation_id in own_ids
    if event.correlation_id == thread_id and not is_correlated_by_default:
        return True
    if threads:
        return thread_id in threads
    runs = {_target(event, "run"), *_runs_of(event)} - {None}
    return any(
        each.execution_context.thread_id == thread_id and runs & _runs_of(each)
        for each in among
        if each.execution_context
    )


def _target(event: FeedbackEvent, kind: str) -> str | None:
    return event.target.id if event.target.type == kind else None


def _runs_of(event: FeedbackEvent) -> set[str | None]:
    return {each.run_id for each in (event.execution_context, event.provenance) if each}
