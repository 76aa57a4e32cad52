"""Made `stored/`: what release 0.1 counted wrongly. It is run in a checkout of that release.

manage.py shell --settings tests.settings -c "import tests.learning.miscounted as m; m.store()"
"""

import json
import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.learning.samples import edit, rule, send
from tests.support.desk import Desk, seeded_template
from tests.support.samples import event

TEN_YEARS = 3650 * 86400


def use(desk):
    rule(desk, threshold=2, window_seconds=TEN_YEARS, applies_when={"producer": "watched"})
    for day in (2, 1):
        when = f"2026-12-0{day}T10:00:00Z"
        send(desk, "reject", producer="watched", task_type="newest first", occurred_at=when)
    for _ in range(2):
        send(desk, producer="watched", task_type="approved")
        last = send(desk, "reject", producer="watched", task_type="retracted")
    send(desk, "respond", producer="other", correction_of=last["id"])

    first = send(desk, "reject", producer="twice")
    for _ in range(2):
        send(desk, "expired", producer="twice", correction_of=first["id"])

    for artifact_id, then in (("rejected", "reject"), ("liked", "approve")):
        send(desk, producer="examples", artifact_id=artifact_id, payload={"text": artifact_id})
        send(desk, then, producer="examples", artifact_id=artifact_id)

    removal = edit("It ships.", "Let us circle back on this.")
    for phrases in (["circle back"], [], ["circle back", "Circle back!"]):
        desk.admin.ok("PUT", "/learning-settings", {"watch_list": phrases})
        send(desk, "edit", payload=removal)
    failure = event(source="tool", category="failure", payload={"operation": "charge"})
    desk.agent.ok("POST", "/feedback", failure)


def store():
    (stored := Path(__file__).with_name("stored")).mkdir()
    with TemporaryDirectory() as folder:
        _store(stored, Path(folder))


def _store(stored, root):
    with seeded_template(root / "seed", postgres=False) as template, Desk(template, root) as desk:
        use(desk.serve())
        desk.server.stop()
    secret_key = (root / "data/secret_key").read_text()
    known = {"secret_key": secret_key, "source": None, "callers": template.secrets}
    (stored / "secrets.json").write_text(json.dumps(known, indent=1) + "\n")
    (stored / "agent.sql").write_text("")
    with closing(sqlite3.connect(root / "data/desk.sqlite3")) as database:
        (stored / "desk.sql").write_text("".join(f"{line}\n" for line in database.iterdump()))
