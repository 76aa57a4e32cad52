"""PostgreSQL's refusals that pass by themselves are a 503, although Django calls them internal."""

import psycopg
import pytest

from tests.support.desk import Desk
from tests.support.problems import problem
from tests.support.samples import event

pytestmark = pytest.mark.services

REASONS = {
    "disk_full": "disk may be full",
    "read_only_sql_transaction": "read-only",
    "idle_in_transaction_session_timeout": "stood still",
}
# On a write's last insert, so that there is something to take back.
REFUSE = """
    CREATE OR REPLACE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql
        AS $$ BEGIN RAISE {}; END $$;
    CREATE OR REPLACE TRIGGER refuse BEFORE INSERT ON log_content EXECUTE FUNCTION refuse()
"""


def test_each_is_a_503_that_says_why_and_stores_nothing(template_on, tmp_path):
    with (
        Desk(template_on("postgresql"), tmp_path) as desk,
        psycopg.connect(desk.env["FEEDBACK_DATABASE_URL"], autocommit=True) as database,
    ):
        desk.serve()
        for condition, reason in REASONS.items():
            database.execute(REFUSE.format(condition))
            assert reason in problem(desk.agent.post("/feedback", json=event()), 503)["detail"]
        database.execute("DROP TRIGGER refuse ON log_content")
        stored = desk.agent.ok("POST", "/feedback", event())
        assert desk.agent.ok("GET", "/feedback")["items"] == [stored]
