"""One seed: a generated program, what reviewers and others do to it, and what must then hold."""

import asyncio
import sqlite3
from collections import Counter, defaultdict
from random import Random

from langgraph.cache.memory import InMemoryCache
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver

from feedback.client.documents import to_json, walk
from feedback.client.langgraph import supervise
from tests.client.langgraph.generator import Program
from tests.client.langgraph.world import World, order, settings_for, typed, visible

DISTURBANCES = {
    None: 5,
    "message": 2,
    "harmless": 2,
    "still_asking": 2,
    "stop_asking": 3,
    "waive": 3,
}
MESSAGE = "Any news?"
EDITED_COUNT = 3
MOST_MOVES = 60


def thread_of(request):
    return request.execution_context.thread_id


def questions_in(request):
    refs = (value for path, value in walk(request.prompt) if path and path[-1] == "ref")
    return [(thread_of(request), ref) for ref in refs]


class Trial:
    """`desk` keeps its answers until `work()`, so that several can be waiting."""

    def __init__(self, seed, desk, folder):
        self.seed, self.desk, self.folder = seed, desk, folder
        self.random = random = Random(seed)
        self.program, self.world, self.cache = Program(random), World(), InMemoryCache()
        self.saver = InMemorySaver()
        if not self.program.is_async and random.random() < 0.4:
            self.saver = SqliteSaver(sqlite3.connect(":memory:", check_same_thread=False))
        self.threads = [f"{seed}-{name}" for name in ("a", "bb")[: random.randint(1, 2)]]
        self.disturbance = random.choices(list(DISTURBANCES), list(DISTURBANCES.values()))[0]
        self.story, self.faults = [], []
        #: For each question, the arguments that it was approved with. None stands for a refusal.
        self.verdicts = defaultdict(list)
        self.plainly_approved, self.left_open, self.let_go = set(), set(), set()
        #: The threads on which a guard has cause to speak, and the site that a deploy changed.
        self.disturbed, self.changed = set(), None
        self.written_to = None

    def run(self):
        """The broken properties, each as its kind and what happened."""
        self._deploy(self.program.source)
        unstarted, moment = self.threads[::-1], self.random.randint(0, 2)
        for move in range(MOST_MOVES):
            if unstarted and (not self._undecided() or self.random.random() < 0.3):
                self._start(unstarted.pop())
            if not self._undecided():
                self._work()
            if not (undecided := self._undecided()):
                if unstarted:
                    continue
                break
            self._move(self.random.choice(undecided), disturb=move == moment and self.disturbance)
        else:
            self._fault("never ends", f"still asking after {MOST_MOVES} decisions")
        self._check()
        if isinstance(self.saver, SqliteSaver):
            self.saver.conn.close()
        return self.faults

    def describe(self):
        faults = [f"{kind}: {detail}" for kind, detail in self.faults]
        endings = [
            f"{[ref for _, ref in questions_in(r)]} on {thread_of(r)}: {r.state}, "
            + (f"{r.delivery.state} ({r.delivery.cause})" if r.delivery else "no delivery")
            for r in self._requests()
        ]
        sections = {"Broken": faults, "What happened": self.story, "Requests": endings}
        text = "".join(f"\n{title}:\n  " + "\n  ".join(lines) for title, lines in sections.items())
        return f"Seed {self.seed}, on {type(self.saver).__name__}{text}\n\n{self.program.source}"

    def _fault(self, kind, detail):
        self.faults.append((kind, detail))

    def _requests(self, thread=None):
        threads = [thread] if thread else self.threads
        return [request for request in self.desk.requests if thread_of(request) in threads]

    def _undecided(self):
        pending = (r for thread in self.threads for r in self.desk.pending(thread))
        return sorted((r for r in pending if r.id not in self.left_open), key=questions_in)

    def _site(self, question):
        return self.program.sites[question[1].partition(".")[0]]

    def _call(self, method, *arguments, **options):
        if self.program.is_async:
            return asyncio.run(getattr(self.agent, f"a{method}")(*arguments, **options))
        return getattr(self.agent, method)(*arguments, **options)

    def _deploy(self, source):
        (file := self.folder / f"shop_{self.seed}_{len(self.story)}.py").write_text(source)
        module = {"__name__": "shop", "world": self.world, "saver": self.saver, "cache": self.cache}
        exec(compile(source, file, "exec"), module)
        self.agent = supervise(module["graph"], name="shop")
        if self.story:
            # The desk delivers to the graph that it last heard from.
            self._call("reconcile", self.threads[0])

    def _start(self, thread):
        self.story.append(f"start {thread}")
        config, context = settings_for(thread, thread, self.program.context)
        self._call("invoke", {"messages": [("user", "Pay.")]}, config, context=context)

    def _move(self, request, disturb):
        decided_first = self.random.random() < 0.3
        if decided_first:
            self._decide(request)
        if disturb:
            self._disturb(request)
        if not decided_first and self.desk.get(request).state == "pending":
            self._decide(request)
        if self.random.random() < 0.7:
            self._work()

    def _decide(self, request):
        questions = questions_in(request)
        site = self._site(questions[0])
        choices = ["approve", "approve", "reject", "reject"] + ["edit"] * (
            site.asks_by != "interrupt"
        )
        decisions = [self.random.choice(choices) for _ in questions]
        if (luck := self.random.random()) < 0.06:
            self.story.append(f"leave {questions} open")
            self.left_open.add(request.id)
            return
        if luck < 0.16:
            decisions = ["expire"] * len(questions)
        self.story.append(f"{decisions} for {questions}")
        actions = []
        for question, decision in zip(questions, decisions, strict=True):
            ref, count = question[1], EDITED_COUNT if decision == "edit" else 1
            args = {"ref": ref, "count": count} if site.is_gated else order(ref, count)
            self.verdicts[question].append(typed(args) if decision in ("approve", "edit") else None)
            actions.append({"decision": decision} | ({"value": to_json(args)} if count > 1 else {}))
        if set(decisions) == {"approve"}:
            self.plainly_approved.add(request.id)
        if len(actions) > 1 and decisions[0] != "expire":
            self.desk.decide(request, actions)
        elif decisions[0] == "edit":
            self.desk.edit(request, actions[0]["value"])
        else:
            getattr(self.desk, decisions[0])(request)

    def _work(self):
        """Deliver what is waiting. People then deal with what was held or flagged."""
        self.story.append("deliver")
        self.desk.work()
        while self.disturbed and (held := self._flagged()):
            request = held[0]
            if self.disturbance == "still_asking" and request.delivery.override:
                if self._risks_nothing(request):
                    self._fault(
                        "false alarm", f"a plain approval of {questions_in(request)} was held"
                    )
                self.story.append(f"deliver {questions_in(request)} anyway")
                self.desk.deliver_anyway(request)
            elif self.disturbance != "still_asking" and self.random.random() < 0.3:
                self.story.append(f"dismiss {questions_in(request)}")
                self._note_what_a_dismissal_lets_go(request)
                self.desk.dismiss(request)
            else:
                break
            self.desk.work()
            if self.desk.get(request).delivery.is_flagged:
                break

    def _note_what_a_dismissal_lets_go(self, request):
        """A node that skipped to its next question goes on with that, once a person lets it."""
        thread, site = thread_of(request), self._site(questions_in(request)[0])
        later = [
            each for each in self._requests(thread) if each.id in request.delivery.next_requests
        ]
        if later and (thread, site.name) not in self.world.passed:
            self.let_go.add((thread, site.name))

    def _risks_nothing(self, request):
        """A plain approval does, unless its function also passes a question that has none."""
        site = self._site(questions_in(request)[0])
        within = site.within
        others = self._requests(thread_of(request)) if within else []
        beside = [each for each in others if self._site(questions_in(each)[0]).within == within]
        # Parallel tasks race, and one that pauses last may have no request yet.
        filed = {ref for each in beside for _, ref in questions_in(each)}
        if site.shape == "task" and not filed.issuperset(site.refs):
            return False
        return all(each.id in self.plainly_approved for each in (request, *beside))

    def _flagged(self, thread=None):
        flagged = (r for r in self._requests(thread) if r.delivery and r.delivery.is_flagged)
        return sorted(flagged, key=questions_in)

    def _disturb(self, request):
        question = questions_in(request)[0]
        thread, site = question[0], self._site(question)
        if self.disturbance == "message" and self.program.kind != "functional":
            self.story.append(f"write again to {thread}")
            config, context = settings_for("another", thread, self.program.context)
            self._call("invoke", {"messages": [("user", MESSAGE)]}, config, context=context)
            self.written_to = thread
        elif self.disturbance == "waive" and not site.is_gated and site.shape != "same_again":
            self.story.append(f"outside data lets {question} skip its question")
            self.world.waivers.add(question)
            self.disturbed.add(thread)
        elif self.disturbance in ("still_asking", "stop_asking") and site.shape != "same_again":
            self.story.append(f"deploy: {self.disturbance} at {site.name}")
            self._deploy(self.program.deployed(self.disturbance, site))
            self.changed = site
            self.disturbed = {
                thread_of(each)
                for each in self._requests()
                if site.shape == "entrypoint"
                or (self._site(questions_in(each)[0]) is site and not _is_delivered(each))
            }
        else:
            self.story.append("deploy: comments, and a change to other nodes")
            self._deploy(self.program.deployed("harmless", site))

    def _check(self):
        self.asked = Counter(q for request in self._requests() for q in questions_in(request))
        self._check_effects()
        self._check_deliveries()
        for thread in self.threads:
            if thread not in self.disturbed or self.disturbance == "still_asking":
                self._check_nothing_was_in_the_way(thread)
        for question in self.world.waivers:
            self._check_the_skip_was_caught(question)

    def _needs_no_approval(self, question):
        site = self._site(question)
        return (
            site is self.changed and self.disturbance == "stop_asking" and not self.asked[question]
        )

    def _check_effects(self):
        """An effect happens only if approved, as approved, under its own settings, and once."""
        done = defaultdict(list)
        for question, args, settings in self.world.effects:
            done[question].append(args)
            thread = question[0]
            original = visible(*settings_for(thread, thread, self.program.context))
            if lost := {
                name: settings[name] for name in original if settings[name] != original[name]
            }:
                self._fault("wrong settings", f"{question} ran with {lost}")
        for question, effects in done.items():
            approved = [args for args in self.verdicts[question] if args]
            # No design can stop a node that acts in place of asking. It has to be flagged.
            unstoppable = question in self.world.waivers and self._site(question).asks_and_acts
            if unstoppable or self._needs_no_approval(question):
                if len(effects) > 1:
                    self._fault("repeated effect", f"{question} ran {len(effects)} times")
            elif not approved:
                self._fault("unapproved effect", f"{question} ran")
            elif set(effects) - set(approved):
                self._fault("wrong values", f"{question} ran with {effects}, not {approved}")
            elif Counter(effects) - Counter(approved):
                self._fault("repeated effect", f"{question} ran {len(effects)} times")

    def _check_deliveries(self):
        """`delivered` means that the answer was used. Middleware shows that by running the tool."""
        acted = {question for question, _, _ in self.world.effects}
        for request in filter(_is_delivered, self._requests()):
            for question in questions_in(request):
                verdicts = {args is not None for args in self.verdicts[question]}
                if self._site(question).is_gated:
                    used = question in acted or False in verdicts
                else:
                    used = any((question, each) in self.world.answers for each in verdicts)
                if not used:
                    self._fault("falsely delivered", f"the answer to {question} was never used")

    def _check_nothing_was_in_the_way(self, thread):
        """With nothing to guard against, each question is asked once, and its answer is obeyed."""
        requests = self._requests(thread)
        for request in requests:
            if request.state == "cancelled":
                self._fault("lost request", f"{questions_in(request)} was cancelled")
            elif request.state != "pending" and (
                not _is_delivered(request) or request.delivery.is_flagged
            ):
                self._fault("false alarm", f"{questions_in(request)} was not simply delivered")
        self._check_questions(thread, all(request.state != "pending" for request in requests))

    def _check_questions(self, thread, is_over):
        done = Counter(question for question, _, _ in self.world.effects)
        for site in self.program.sites.values():
            for ref, times in Counter(site.refs).items():
                question = (thread, ref)
                if self.asked[question] > times:
                    self._fault("asked again", f"{question} was asked {self.asked[question]} times")
                if not is_over or self._needs_no_approval(question):
                    continue
                if self.asked[question] < times:
                    self._fault("never asked", f"{question} was not asked")
                if done[question] < sum(map(bool, self.verdicts[question])):
                    self._fault("lost approval", f"{question} was approved, and did not run")
        if is_over and thread == self.written_to:
            self._check_the_conversation(thread)

    def _check_the_conversation(self, thread):
        messages = self.agent.get_state({"configurable": {"thread_id": thread}}).values["messages"]
        if (times := [message.text for message in messages].count(MESSAGE)) != 1:
            self._fault("lost message", f"the message is in {thread} {times} times")
        calls = {call["id"] for message in messages for call in getattr(message, "tool_calls", ())}
        if open_calls := calls - {getattr(message, "tool_call_id", None) for message in messages}:
            self._fault("open tool call", f"{open_calls} have no result")

    def _check_the_skip_was_caught(self, question):
        thread, site = question[0], self._site(question)
        # An approved question that is skipped for the next is flagged, and holds nothing back.
        is_passed_by = any(
            question in questions_in(each) and each.delivery and each.delivery.state == "changed"
            for each in self._requests(thread)
            if each.state == "approved"
        )
        if not is_passed_by and (thread, site.name) in set(self.world.passed) - self.let_go:
            self._fault("ran on after a skip", f"the node after {question} ran")
        for request in self._requests(thread):
            delivery = request.delivery
            if question in questions_in(request) and delivery:
                is_behind_another = delivery.state == "waiting" and self._flagged(thread)
                if not (delivery.is_flagged or delivery.dismissed or is_behind_another):
                    self._fault("unflagged skip", f"{question} ended {delivery.state}")


def _is_delivered(request):
    return request.delivery is not None and request.delivery.state == "delivered"
