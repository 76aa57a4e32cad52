"""After any erasure of a subject, no table holds their text, and others' work reads as before."""

import random
from dataclasses import dataclass, field

import pytest

from feedback.domain.actors import Via
from reviews.actions.decisions import save_draft
from reviews.models import DraftDecision, File
from tests.learning.samples import signal
from tests.provenance.samples import SampleRun, why
from tests.records.erasure.scenes import erase, new_word
from tests.support.samples import approval, event
from tests.support.stored import tables_holding

pytestmark = pytest.mark.lengthy


@dataclass
class Customer:
    """All of whose text is `word`."""

    id: str = field(default_factory=new_word)
    word: str = field(default_factory=new_word)
    events: list = field(default_factory=list)
    requests: list = field(default_factory=list)
    runs: list = field(default_factory=list)


class World:
    """Three customers, each with a thread of their own, and one thread that they share."""

    def __init__(self, project, kim, seed):
        self.project, self.kim, self.chance = project, kim, random.Random(seed)
        self.customers, self.shared = [Customer() for _ in range(3)], new_word()
        for who in self.customers:
            self.asks(who, self.shared)
        deeds = (self.asks, self.asks, self.comments, self.rates, self.fails, self.chats)
        for _ in range(9):
            who = self.chance.choice(self.customers)
            self.chance.choice(deeds)(who, self.chance.choice([who.id, self.shared]))

    def run_of(self, who, thread, continues=None):
        run = SampleRun(thread, continues=continues)
        found = run.record("evidence", summary=who.word)
        cited = [found["body"]["id"]]
        decision = run.record("decision", selected_action=who.word, evidence_ids=cited)
        run.store(self.project.agent, found, decision, run.record("tool", tool_name=who.word))
        who.runs.append(run)
        return run, decision["body"]["id"]

    def asks(self, who, thread):
        (run, decision), word = self.run_of(who, thread), who.word
        request = self.project.agent.file(
            approval({"to": word}),
            title=word,
            subject_id=who.id,
            execution_context={"thread_id": thread},
            provenance={"run_id": run.id, "decision_id": decision},
            messages=[{"role": "user", "text": word}],
            attachments=[{"name": word, "text": word}],
        )
        who.requests.append(request)
        if verdict := self.chance.choice([None, "approve", "edit", "reject"]):
            edit = {"value": {"to": f"{word}!"}} if verdict == "edit" else {}
            self.project.reviewer.decide(request, verdict, comment=word, note=word, **edit)
            run, _ = self.run_of(who, thread, continues=run)
        else:
            reviewer = self.project.member("reviewer").as_actor(Via.CONSOLE)
            save_draft(request["id"], [request["id"]], {"note": [word]}, actor=reviewer)
        self.says(who, source="tool", **self.chance.choice(self.ways_to_point_at(run)))

    def ways_to_point_at(self, run):
        return [
            {"execution_context": {"run_id": run.id}},
            {"execution_context": run.context},
            {"provenance": {"run_id": run.id}},
            {"target": {"type": "run", "id": run.id}},
        ]

    def comments(self, who, thread):
        """On anyone's run."""
        run = self.chance.choice(self.chance.choice(self.customers).runs)
        if run.context["thread_id"] == self.shared:
            self.says(who, subject_id=who.id, **self.chance.choice(self.ways_to_point_at(run)))

    def rates(self, who, thread):
        place = {"subject_id": who.id, "execution_context": {"thread_id": thread}}
        sent = self.project.agent.ok(
            "POST", "/signals", signal(payload={"text": who.word}, **place)
        )
        who.events.append(sent["id"])

    def fails(self, who, thread):
        """It names nobody, on the customer's own thread."""
        self.says(who, subject_id=who.id, execution_context={"thread_id": who.id})
        aimed = {"target": {"type": "thread", "id": who.id}}
        self.says(who, **self.chance.choice([aimed, {"correlation_id": who.id}]))

    def chats(self, who, thread):
        """A run with no event, whose subject only its thread's report names."""
        (run, _), place = self.run_of(who, thread), {"graph": "g", "thread_id": thread}
        token = self.project.agent.ok("POST", "/threads/lease", place)["token"]
        seen = {"token": token, "pauses": [], "subject_id": who.id, "run_id": run.id}
        self.project.agent.ok("POST", "/threads/report", place | seen)

    def says(self, who, **fields):
        body = event(target={"type": "message", "id": "m"}, payload={"t": who.word})
        made = self.project.agent.ok("POST", "/feedback", body | fields)
        who.events.append(made["feedback_id"])

    def work_of(self, who):
        agent, ids = self.project.agent, [request["id"] for request in who.requests]
        return (
            [agent.ok("GET", f"/feedback/{pk}") for pk in who.events],
            [(agent.fetch(request), why(self.kim, request)) for request in who.requests],
            [agent.get(f"/requests/{pk}/attachments/0").text for pk in ids],
            [run.read(agent).json() for run in who.runs],
            DraftDecision.objects.filter(page__in=ids).count(),
        )


@pytest.mark.parametrize("seed", range(3))
def test_a_subject_goes_and_the_others_stay(project, kim, seed):
    project.admin.ok("GET", "/retention")  # Or their joining would change who can approve.
    world = World(project, kim, seed)
    world.chance.shuffle(remaining := list(world.customers))
    before = {each.id: world.work_of(each) for each in remaining}
    while remaining:
        gone = remaining.pop()
        erase(project, subject_id=gone.id)
        assert tables_holding(gone.word) | tables_holding(gone.id) == set()
        assert not File.objects.filter(content=gone.word.encode()).exists()
        for other in remaining:
            assert world.work_of(other) == before[other.id]
    assert tables_holding(world.shared) == set()
