"""The markers that follow from what a test uses, or how long it takes. CI runs every tier."""

import pytest

#: These need only Python, but would take `make test` past five minutes.
LENGTHY = (
    *("console/test_folding.py", "spool/test_bad_items.py"),
    "test_a_rejection_after_a_deploy_pays_nothing",
    "test_an_edit_to_any_column_of_a_logged_table_is_found",
    "test_rebuild_mends_an_edited_row",
    "test_an_untouched_field_comes_back_exactly",
    "test_nothing_is_left_of_a_request_at_any_stage",
    "test_a_refused_command_names_the_field",
    "test_every_card_and_modal_is_within_the_limits",
    "test_a_junk_prompt_never_crashes",
    "site/test_bad_input.py",
    *("audit/test_every_model.py", "access/test_every_route.py"),
    "test_a_field_that_was_left_alone_takes_the_newer_value",
    "test_other_changes_and_a_repeat_hold_no_form_up",
    *("test_a_fresh_page_makes_a_new_secret", "test_a_secret_that_was_replaced_is_not_shown_again"),
    *("provenance/test_erasing.py", "provenance/test_recording.py", "provenance/test_why.py"),
    *("audit/test_following.py", "access/test_sso.py", "routing/test_moves.py"),
    *("access/test_suspension.py", "erasure/test_customers.py", "erasure/test_property.py"),
    *("learning/test_recount.py", "test_every_tool_failure_is_counted"),
    *("console/test_outcomes.py", "record/test_event.py", "erasure/test_neighbours.py"),
)
#: Their tests share processes that are slow to start, as those of any one file may.
KEPT_TOGETHER = ("tests/reviews/delivery/langgraph_server/", "tests/notifications/slack/")
#: Where the two databases could differ most: locks, constraints, queries and raw SQL.
STORAGE = (
    *("tests/log/", "tests/records/", "tests/reviews/delivery/", "tests/access/test_throttling"),
    *("tests/reviews/attachments/", "tests/signing/", "tests/search/"),
    *(f"tests/reviews/test_{name}" for name in ("deciding", "quorum", "deadlines", "filing")),
    *(f"tests/learning/test_{name}" for name in ("projections", "rules", "signals")),
    *(f"tests/learning/test_{name}" for name in ("patterns", "lessons", "corrections", "recount")),
    *("tests/transfer/test_importing", "tests/learning/console/test_insights"),
    "tests/transfer/test_uploads",
    *("tests/notifications/test_standing", "tests/reviews/record/test_thread.py::test_a_delivery"),
    *("tests/routing/test_handlers", "tests/provenance/test_storing"),
    *("tests/notifications/test_stuck", "tests/access/test_own_work"),
    *("tests/reviews/record/test_browser", "tests/reviews/console/test_inbox.py::test_nonsense"),
)


def markers_of(item):
    if "template" in item.fixturenames:
        yield "processes"
    if "django_db_setup" in item.fixturenames and item.nodeid.startswith(STORAGE):
        yield "storage"
    if any(part in item.nodeid for part in LENGTHY):
        yield "lengthy"
    folder = next(filter(item.nodeid.startswith, KEPT_TOGETHER), None)
    yield pytest.mark.xdist_group(folder or item.nodeid.partition("::")[0])
