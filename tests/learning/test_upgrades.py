"""What release 0.1 counted wrongly comes right once the upgraded desk runs. See `miscounted`."""

import re
from pathlib import Path

import pytest

from tests.release.stored_data import restored
from tests.support.sessions import signed_in
from tests.support.waits import eventually

pytestmark = pytest.mark.processes


def test_figures_come_right_with_no_step_by_the_operator(tmp_path):
    with restored(Path(__file__).parent / "stored", tmp_path) as desk:
        with signed_in(desk.serve()) as browser:

            def recounted_page():
                page = browser.get("/insights/?days=all").text
                return "counted again" not in page and page

            page = eventually(recounted_page, what="the recount to end")
            assert re.search(r'href="/insights/failures/[^"]*task_type=charge[^"]*">1<', page)

        def listed(path, *names, **params):
            items = desk.admin.ok("GET", path, params=params)["items"]
            return sorted(tuple(each[name] for name in names) for each in items)

        assert listed("/insights/patterns", "task_type", "cause") == [
            ("approved", "below_threshold"),
            ("newest first", None),
            ("retracted", "below_threshold"),
        ]
        assert listed("/insights/approval-rates", "total", producer="twice") == [(1,)]
        retracted = {pk for (pk,) in listed("/signals", "id", is_counted=False)}
        assert {pk for (pk,) in listed("/feedback", "feedback_id", status="cancelled")} == retracted
        assert len(retracted) == 3
        assert listed("/insights/examples", "text", producer="examples") == [("liked",)]
        assert listed("/insights/phrases", "phrase", "count", min_count=9) == [("circle back", 1)]
        desk.assert_log_verifies()
