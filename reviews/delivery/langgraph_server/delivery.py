"""Taking a thread's answers to a server, or saying why they could not be taken.

The server runs the graph, and goes on if this worker dies. So each try first looks for a run that
is marked with these deliveries' ids, and continues from how that run ended.
"""

from collections.abc import Collection, Iterable, Mapping
from functools import cache, cached_property, partial
from http import HTTPStatus
from typing import Any

from feedback.client.documents import fingerprint, plain_text, to_json
from feedback.client.resuming import outcomes
from feedback.client.resuming.pauses import answer_for
from feedback.client.resuming.targets import Turn
from feedback.client.wire.deliveries import RunOutcome
from feedback.client.wire.requests import Verdict
from feedback.client.wire.threads import Outcome, ThreadState
from feedback.db.transactions import borrowed_connection
from reviews.delivery.langgraph_server import batch, wakeups
from reviews.delivery.langgraph_server.batch import AnswerBatch, EndOfTry, request_facts
from reviews.delivery.langgraph_server.remote import Remote, ServerError
from reviews.delivery.langgraph_server.replies import (
    RemoteInterrupt,
    RemoteRun,
    RemoteState,
    RunMarks,
)
from reviews.delivery.langgraph_server.runs import Runs, options_kept_from
from reviews.delivery.langgraph_server.threads import is_in_unknown_node, read_thread_state
from reviews.delivery.langgraph_server.tool_calls import (
    PausedStep,
    ToolResults,
    decisions_in,
    is_tool_approval,
    paused_steps_in,
    pending_tool_approvals,
)

_FINAL_REFUSALS = {HTTPStatus.BAD_REQUEST, HTTPStatus.NOT_FOUND, HTTPStatus.UNPROCESSABLE_ENTITY}

# The risks that a person may accept, by having an answer delivered anyway.
_UNGUARDED, _OTHER_QUESTION, _DEFAULT_SETTINGS = "unguarded", "question", "settings"


class _ThreadGone(Exception):
    pass


class DeliveryTry:
    """One try at delivering a claim's answers to a server's thread."""

    def __init__(self, remote: Remote, turn: Turn, graph: str) -> None:
        self._remote, self._turn, self._graph = remote, turn, graph
        self._thread_id = turn.thread_id
        self._runs = Runs(remote, turn.thread_id, turn.lease.confirm)
        self._batch = AnswerBatch(turn)
        self._open = self._batch.open
        self._is_attempted = any(each.attempted for each in self._batch.all)
        #: Steps by interrupt id. They are kept because a parent's state omits a finished subgraph.
        self._subgraph_steps: dict[str, PausedStep] = {}
        with borrowed_connection():
            self._facts = request_facts([each.request_id for each in self._batch.all])

    def outcome(self) -> Outcome:
        try:
            if earlier := self._earlier_run():
                self._continue_from(earlier)
            else:
                self._read()
                self._begin()
        except EndOfTry:
            pass
        except _ThreadGone:
            return Outcome(
                state="failed", cause=batch.NO_SUCH_THREAD, thread=ThreadState(pauses=[])
            )
        read_state = partial(
            read_thread_state, self._remote, self._thread, self._state, self._graph
        )
        return self._batch.outcome(read_state)

    def _begin(self) -> None:
        if self._thread.is_busy:
            self._batch.wait(batch.BUSY)
        if not self._steps and is_in_unknown_node(self._thread, self._state):
            self._batch.stop("needs_operator", outcomes.UNKNOWN_NODE)
        self._drop_outdated()
        approvals = self._decided_approvals()
        to_write = [step for step in self._steps if not step.only_approves and step.can_be_written]
        if has_bare_answer := self._runs.left_bare_answer(self._state):
            to_write = [step for step in to_write if not step.now.namespace]
        guarded = [step for step in self._steps if step.only_approves or step in to_write]
        unguarded = self._open.keys() - {each for step in guarded for each in step.questions}
        refusals = [each for each in unguarded & approvals.keys() if self._refuses(approvals[each])]
        if self._batch.hold(refusals, _UNGUARDED, batch.CANNOT_WRITE):
            self._batch.wait(wakeups.OTHER_CALLS_WAIT)
        if self._paused_run is None:
            self._batch.hold_all(_DEFAULT_SETTINGS, batch.SETTINGS_GONE)
        for step in to_write:
            if not self._write(step):
                unguarded |= step.questions.keys()
        if to_write or (unguarded and not has_bare_answer):
            self._after(self._run_check(unguarded))
        else:
            self._answer()

    def _decided_approvals(self) -> dict[str, RemoteInterrupt]:
        """The pending tool approvals. All must be decided, or the try waits or is held.

        Any run reaches every such call, and runs it without asking if its tool is no longer gated.
        """
        approvals = pending_tool_approvals(self._remote, self._thread_id, self._state)
        if undecided := approvals.keys() - self._open.keys():
            if undecided - self._facts.abandoned:
                self._batch.wait(wakeups.OTHER_CALLS_WAIT)
            self._batch.hold_all(_UNGUARDED, batch.UNDECIDED_CALL)
        return approvals

    def _drop_outdated(self) -> None:
        """End the answers whose question is gone, has changed, or may have another answer."""
        asked, end = self._state.interrupts, self._batch.end
        for step in self._steps:
            if not step.is_as_left:
                self._batch.stop("needs_operator", outcomes.DRIVEN_BY_ANOTHER)
            asked |= step.questions
        end(self._open.keys() - asked.keys(), "stale", outcomes.MOVED_ON)
        end(self._changed(self._open, asked), "changed", outcomes.CHANGED)
        ours = {str(each.id) for each in self._open.values()}
        theirs = [run for run in self._runs.unfinished() if not ours & run.marks.retries.keys()]
        taken = [each for each in self._open if any(run.answers(each) for run in theirs)]
        end(taken, "needs_operator", batch.ANSWERED_BY_ANOTHER)
        if taken or not self._open:
            raise EndOfTry
        self._find_steps()

    def _changed(self, ids: Iterable[str], asked: Mapping[str, RemoteInterrupt]) -> list[str]:
        differing = (i for i in ids if fingerprint(asked[i].value) != self._open[i].fingerprint)
        return [each for each in differing if not self._batch.accepts(each, _OTHER_QUESTION)]

    def _refuses(self, asked: RemoteInterrupt) -> bool:
        """An edit refuses the arguments that the model chose."""
        return any(each["type"] != "approve" for each in decisions_in(self._open[asked.id], asked))

    def _write(self, step: PausedStep) -> bool:
        """Write a step's decisions. False if the server refuses, and a person has accepted that."""
        if step.is_written:
            return True
        self._mark_attempted()
        try:
            step.write()
        except ServerError as error:
            if error.http_status not in {HTTPStatus.FORBIDDEN, *_FINAL_REFUSALS}:
                raise
            self._batch.hold_all(_UNGUARDED, batch.WRITE_REFUSED.format(said=error.detail))
            return False
        if not step.is_written or self._runs.latest_id != self._latest_run_id:
            self._read()
            self._batch.stop("needs_operator", batch.NOT_AS_WRITTEN)
        return True

    def _run_check(self, unguarded: Collection[str]) -> RemoteRun:
        """Run without answers.

        The server does not show whether a node has read its answer. This shows whether the node
        still asks, and stops the thread after one that does not.
        """
        if not unguarded:
            return self._run(RunMarks())
        nodes = {t.name for t in self._state.tasks if any(i.id in unguarded for i in t.interrupts)}
        return self._run(
            RunMarks(checks=list(unguarded)), interrupt_after=list(nodes), webhook=None
        )

    def _answer(self) -> None:
        """Send the answers that the thread waits for. With none left, they have all been used."""
        asked, again = self._state.interrupts, self._asked_again
        answers = {
            each: to_json(answer_for(delivery, asked[each].value))
            for each, delivery in self._open.items()
            if each in asked
        }
        if answers or again:
            marks = RunMarks(answered=True, again=list(again))
            self._after(self._run(marks, command={"resume": answers | again}))
        else:
            self._delivered()

    def _earlier_run(self) -> RemoteRun | None:
        tried = {str(each.id) for each in self._open.values() if each.attempted}
        runs = self._runs if tried and self._remote.thread(self._thread_id) else ()
        return next((run for run in runs if tried & run.marks.retries.keys()), None)

    def _continue_from(self, earlier: RemoteRun) -> None:
        """A run that failed is repeated only if a person has asked for that since it started."""
        marks = earlier.marks
        later = {i: d for i, d in self._open.items() if str(d.id) not in marks.retries}
        for interrupt_id in later:
            del self._open[interrupt_id]
        earlier = self._wait_for(earlier)
        retried = any(marks.retries[id_] != count for id_, count in self._retries.items())
        asked = self._state.interrupts.keys()
        if marks.checks and retried and self._open.keys() <= asked:
            self._open |= {i: each for i, each in later.items() if not each.attempted}
            self._find_steps()
            self._begin()
        elif earlier.succeeded or not retried:
            if earlier.succeeded and not marks.answered and self._open.keys() & asked:
                self._hold_for_other_calls()
            self._after(earlier)
        elif self._latest_run_id != earlier.run_id:
            self._batch.stop("needs_operator", outcomes.DRIVEN_BY_ANOTHER)
        elif marks.checks:
            self._judge_check(earlier)
            self._hold_for_other_calls()
            self._after(self._run_check(self._open.keys() & marks.checks))
        elif not self._state.next and (error := self._task_error):
            self._batch.stop("needs_operator", outcomes.ROUTER_FAILED.format(error=error))
        else:
            self._hold_for_other_calls()
            # An answer may be stored although its id is listed, so it must not be sent again yet.
            self._after(self._run(RunMarks()))

    def _hold_for_other_calls(self) -> None:
        """These answers are under way, so they cannot wait for others to go with them."""
        approvals = pending_tool_approvals(self._remote, self._thread_id, self._state)
        if approvals.keys() - self._open.keys() - self._asked_again.keys():
            self._batch.hold_all(_UNGUARDED, batch.UNDECIDED_CALL)

    def _after(self, run: RemoteRun) -> None:
        if not run.succeeded:
            self._failed(run)
        elif run.marks.answered:
            untaken = self._open.keys() & self._state.interrupts.keys()
            self._batch.end(untaken, "failed", outcomes.NOT_TAKEN)
            self._delivered()
        else:
            self._judge_check(run)
            self._answer()

    def _judge_check(self, run: RemoteRun) -> None:
        asked, checks, end = self._state.interrupts, run.marks.checks, self._batch.end
        if gone := [each for each in checks if each not in asked]:
            in_between = self._runs.before(run)
            if any(each.has_bare_answer for each in in_between):
                self._batch.stop("needs_operator", batch.BARE_ANSWER_REUSED)
            if not in_between and self._latest_run_id == run.run_id:
                # Answering the others would finish the step, and later nodes would run.
                end([*self._batch.first, *gone], "needs_operator", batch.DID_NOT_ASK)
                raise EndOfTry
            end(gone, "stale", outcomes.MOVED_ON)
        changed = self._changed(self._open.keys() & checks, asked)
        # `ask_approval` would refuse the answer by itself, so there is no risk to accept.
        end(
            [i for i in changed if self._open[i].dialect == "approval"], "changed", outcomes.CHANGED
        )
        self._batch.hold(self._open.keys() & changed, _OTHER_QUESTION, batch.ASKS_OTHERWISE)
        if not self._open:
            raise EndOfTry

    def _failed(self, run: RemoteRun) -> None:
        error = self._thread.error if isinstance(self._thread.error, dict) else {}
        gone = self._open.keys() - self._state.interrupts.keys()
        if error.get("error") == "UnknownInterruptError" and gone:
            self._batch.end(gone, "stale", outcomes.MOVED_ON)
            self._find_steps()
            self._begin()
            return
        said = ": ".join(str(error[key]) for key in ("error", "message") if error.get(key))
        cause = f"The run ended as `{run.status}`. {self._task_error or said}".strip()
        self._batch.stop("failed", plain_text(cause, longest=2000), run=RunOutcome.ERROR)

    def _delivered(self) -> None:
        paused = bool(self._state.interrupts or self._state.next)
        run = RunOutcome.PAUSED if paused else RunOutcome.FINISHED
        results_in = cache(self._tool_results_in)
        for interrupt_id, delivery in list(self._open.items()):
            form, tools, cause = self._facts.forms[delivery.request_id], [], None
            if is_tool_approval(form):
                results = results_in(self._subgraph_steps.get(interrupt_id), delivery.checkpoint_id)
                for verdict, status in results.of(form.items, delivery.actions):
                    if verdict in {Verdict.APPROVE, Verdict.EDIT}:
                        tools.append(status)
                    elif verdict is Verdict.REJECT and status.status == "success":
                        cause = batch.RAN_REJECTED.format(name=status.name)
            state = "needs_operator" if cause else "delivered"
            self._batch.end([interrupt_id], state, cause, run=run, tools=tools)

    def _tool_results_in(
        self, subgraph: PausedStep | None, checkpoint_id: str | None
    ) -> ToolResults:
        if subgraph is None:
            return ToolResults(self._state_at(checkpoint_id), self._state)
        return ToolResults(
            subgraph.paused, self._remote.latest(self._thread_id, subgraph.now.namespace)
        )

    def _run(self, marks: RunMarks, **options: Any) -> RemoteRun:
        marks.retries, marks.follows = self._retries, self._latest_run_id
        paused = self._paused_run
        assistant = paused.assistant_id if paused else self._thread.label("graph_id")
        options = options_kept_from(paused, self._remote) | options
        options["metadata"] |= marks.as_metadata()
        self._mark_attempted()
        # Nothing guards a run without answers, so look for other runs just before starting it.
        if not marks.answered and self._runs.latest_id != marks.follows:
            self._read()
            self._batch.wait(batch.BUSY)
        try:
            run = self._remote.start(self._thread_id, assistant, **options)
        except ServerError as error:
            if error.http_status in _FINAL_REFUSALS:
                self._batch.stop("failed", error.detail)
            raise
        return self._wait_for(run)

    def _mark_attempted(self) -> None:
        self._turn.mark_attempted(list(self._open.values()))
        self._is_attempted = True

    def _wait_for(self, run: RemoteRun) -> RemoteRun:
        run = self._runs.wait_for(run)
        self._read()
        return run

    def _read(self) -> None:
        if (thread := self._remote.thread(self._thread_id)) is None:
            raise _ThreadGone
        # Read this before the state, so that a run in between is not taken to be part of the state.
        self._latest_run_id = self._runs.latest_id
        self._thread, self._state = thread, self._remote.state(self._thread_id, subgraphs=True)
        self._find_steps()

    def _find_steps(self) -> None:
        self._steps = paused_steps_in(
            self._remote, self._thread_id, self._state, dict(self._open), self._is_attempted
        )
        nested = (step for step in self._steps if step.now.namespace)
        self._subgraph_steps |= {each: step for step in nested for each in step.questions}

    @property
    def _asked_again(self) -> dict[str, Any]:
        return {i: answer for step in self._steps for i, answer in step.asked_again().items()}

    @property
    def _retries(self) -> dict[str, int]:
        return {str(d.id): self._facts.retries[d.request_id] for d in self._open.values()}

    @cached_property
    def _paused_run(self) -> RemoteRun | None:
        return self._runs.that_paused(self._state_at(next(iter(self._open.values())).checkpoint_id))

    def _state_at(self, checkpoint_id: str | None) -> RemoteState:
        if checkpoint_id in {None, self._state.checkpoint_id}:
            return self._state
        return self._remote.state(self._thread_id, {"checkpoint_id": checkpoint_id})

    @property
    def _task_error(self) -> str | None:
        errors = (str(task.error) for task in self._state.tasks if task.error)
        return next((plain_text(error, longest=1000) for error in errors), None)
