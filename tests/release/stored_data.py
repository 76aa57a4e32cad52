"""Data folders as SQL text. `make snapshots RELEASE=0.1` stores one made by this version.

A stored folder is never written again: it stands for what users already have.
"""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

from tests.learning.samples import rule, send
from tests.support import team
from tests.support.desk import Desk, Template, seeded_template
from tests.support.samples import approval, event, inbox_entry, tool_calls

STORED = Path(__file__).with_name("stored")
GRAPH = "refunds=tests.release.agent:agent"
#: Stands in replies for the address, whose port differs from run to run.
ANY_DESK = "http://desk"
_DATABASES = {"desk.sql": "data/desk.sqlite3", "agent.sql": "agent.sqlite"}
_LISTS = (
    *("/log", "/feedback", "/requests", "/signals", "/queues", "/queue-rules", "/auto-rules"),
    *("/routes", "/rules", "/webhooks", "/sources", "/provenance/runs/run-1"),
    *(f"/insights/{name}" for name in ("approval-rates", "examples", "phrases", "patterns")),
)


def restored(stored, folder):
    """A desk, not yet serving, with the stored data and the agent's checkpoints."""
    known = json.loads((stored / "secrets.json").read_text())
    (empty := folder / "empty").mkdir()
    desk = Desk(Template(empty, "", known["callers"]), folder)
    (folder / "data/secret_key").write_text(known["secret_key"])
    for script, file in _DATABASES.items():
        with closing(sqlite3.connect(folder / file)) as database:
            database.executescript((stored / script).read_text())
    desk.source_secret = known["source"]
    return desk


def replies(desk, paths=_LISTS):
    found = {path: desk.admin.ok("GET", path) for path in paths}
    return json.loads(json.dumps(found).replace(desk.url, ANY_DESK))


def _pause(desk, order):
    run = f"agent.invoke({{'order': '{order}', 'amount': 80}}, on_thread('{order}'))"
    imports = "from tests.release.agent import agent; from tests.agents.common import on_thread"
    desk.run("-c", f"{imports}; {run}").check_returncode()
    return desk.agent.pending(order)[0]


def _set_up(desk):
    team.queue(desk, "large", approvals_required=2)
    team.queue_rule(desk, "large", team.when("args.amount", "gt", 500))
    team.auto_rule(desk, "approve", team.when("args.amount", "lt", 50), shadow=True)
    rule(desk, threshold=1)
    desk.admin.ok("PUT", "/routes/all", {"handlers": ["resolve"], "is_enabled": False})
    endpoint = {"url": "http://127.0.0.1/hook", "topics": [">"], "is_enabled": False}
    desk.admin.ok("PUT", "/webhooks/crm", endpoint)
    return desk.admin.ok("PUT", "/sources/helpdesk", {})["secret"]


def _use(desk):
    awkward = {"z": 2**70, "a": ["\0", "שלום", 0.1, None]}
    desk.agent.ok("POST", "/feedback", event(payload=awkward, idempotency_key="first"))
    desk.agent.ok("POST", "/feedback", event(subject_id="gone", payload={"text": "Forget me."}))
    desk.admin.ok("POST", "/erasures", {"subject_id": "gone"})
    send(desk, "reject")
    context = {"run_id": "run-1", "graph_id": "refunds"}
    body = {"id": "d1", "timestamp": "2026-01-02T03:04:05Z", "context": context}
    desk.agent.ok("POST", "/provenance", {"records": [{"kind": "decision", "body": body}]})
    draft = desk.agent.file(approval({"body": "Hope you are well. Your refund is on its way."}))
    desk.reviewer.decide(draft, "edit", value={"body": "Your refund is on its way."}, note="Brief")
    half_approved = desk.agent.file(approval({"amount": 900}), idempotency_key="large")
    desk.reviewer.decide(half_approved)
    team.act(desk.reviewer, half_approved, "comments", text="One more, please.").raise_for_status()
    desk.agent.file(tool_calls())
    desk.agent.file(inbox_entry())
    desk.agent.file("Which?", options=["This", "That"])


def store(name, root):
    with seeded_template(root / "seed", postgres=False) as template, Desk(template, root) as desk:
        desk.prints_output = False
        source = _set_up(desk.serve(GRAPH))
        _use(desk)
        desk.agent.delivery(desk.reviewer.decide(_pause(desk, "at-second-question")))
        _pause(desk, "at-first-question")
        undelivered = _pause(desk, "undelivered")
        desk.server.stop()
        desk.serve().reviewer.decide(undelivered)
        seen = replies(desk)
        desk.server.stop()
    (stored := STORED / name).mkdir(parents=True)
    secret_key = (root / "data/secret_key").read_text()
    known = {"secret_key": secret_key, "source": source, "callers": template.secrets}
    for file, document in (("secrets.json", known), ("replies.json", seen)):
        (stored / file).write_text(json.dumps(document, indent=1) + "\n")
    for script, file in _DATABASES.items():
        with closing(sqlite3.connect(root / file)) as database:
            (stored / script).write_text("".join(f"{line}\n" for line in database.iterdump()))
