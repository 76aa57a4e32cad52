"""The markers that follow from what a test uses, or from what CI has time for."""

import pytest

#: Variants and long runs, by a part of their ids. CI keeps at least one test of each promise.
EXHAUSTIVE = (
    "test_two_processes.py::test_wrong_passwords",
    "test_audit.py::test_a_correction_is_found",
    "test_a_mail_leads_through_sign_in_to_a_decision_and_a_live_inbox[kept]",
    "test_an_admin_adds_an_endpoint_tests_it",
    "every_look",
    "test_a_reviewer_clears_fifty_mixed_requests",
    "test_an_admin_sets_up_a_team_a_queue_slack_and_a_webhook",
    "browser/test_transfer.py",
    "crewai/test_delivery.py::test_a_flow_that_pauses_while",
    "crewai/test_delivery.py::test_a_runner_that_wakes",
    "crewai/test_delivery.py::test_an_answer_that_comes_before",
    "crewai/test_setting_up.py::test_a_fake_desk",
    "starve_nothing_and_all_hear_the_decision[postgresql]",
    "does_not_answer_the_next_question[async]",
    "faults/test_generated_input.py",
    "faults/test_passing_failures.py",
    "test_an_upload_outlives_its_worker",
    "is_run_to_success_across_a_kill[scaled]",
    *(f"crash_free_state[{shape}-async]" for shape in ("linear", "two_in_a_node", "subgraph")),
    *(f"crash_free_state[{shape}-sync]" for shape in ("next_question", "parallel", "linear")),
    "test_make_demo_and_make_test_need_no_other_step",
    "runs_from_another_folder_with_its_styles[git]",
    "test_readiness_tells_of_a_broker_or_database_that_hangs",
    "test_clicks_and_links_work_on_a_sub_path",
    "test_a_slack_that_never_answers",
    "an_approved_and_an_edited_refund[with pip]",
    "crewai/test_delivery.py::test_an_answer_delivered_again_after_crashes",
    "test_five_hundred_requests_give_a_readable_channel",
    "faults/test_frozen_worker.py",
    "test_a_request_in_a_backup_is_decided_and_resumed",
    "test_an_admin_adds_a_source_and_sees_why",
    "test_the_demo_signs_in_and_starts_more",
    "test_servers_that_hang_hold_up_neither",
    "test_first_commands_can_race",
    "test_a_runner_sends_what_an_agent_spooled",
    "test_a_run_past_the_timeout_needs_an_operator",
    "test_the_chat_goes_on_while_a_runner_waits",
)
#: These need only Python, but would take `make test` past five minutes.
LENGTHY = (
    "test_a_rejection_after_a_deploy_pays_nothing",
    "test_an_edit_to_any_column_of_a_logged_table_is_found",
    "test_rebuild_mends_an_edited_row",
    "test_an_untouched_field_comes_back_exactly",
    "test_nothing_is_left_of_a_request_at_any_stage",
    "test_a_refused_command_names_the_field",
    "test_every_card_and_modal_is_within_the_limits",
    "test_a_junk_prompt_never_crashes",
    "site/test_bad_input.py",
    "audit/test_every_model.py",
    *("provenance/test_erasing.py", "provenance/test_recording.py", "provenance/test_why.py"),
    *("audit/test_following.py", "access/test_sso.py", "routing/test_moves.py"),
    *("console/test_outcomes.py", "record/test_event.py"),
)
#: Their tests share processes that are slow to start, as those of any one file may.
KEPT_TOGETHER = ("tests/reviews/servers/", "tests/notifications/slack/")
#: Where the two databases could differ most: locks, constraints, queries and raw SQL.
STORAGE = (
    *("tests/log/", "tests/records/", "tests/reviews/resume/", "tests/access/test_throttling"),
    *(f"tests/reviews/test_{name}" for name in ("deciding", "quorum", "deadlines", "filing")),
    *(f"tests/learning/test_{name}" for name in ("projections", "rules", "signals")),
    *("tests/learning/transfer/test_importing", "tests/learning/console/test_insights"),
    *("tests/routing/test_handlers", "tests/provenance/test_storing"),
    *("tests/reviews/record/test_browser", "tests/reviews/console/test_inbox.py::test_nonsense"),
)


def markers_of(item):
    if "template" in item.fixturenames:
        yield "processes"
    if "django_db_setup" in item.fixturenames and item.nodeid.startswith(STORAGE):
        yield "storage"
    if any(part in item.nodeid for part in EXHAUSTIVE):
        yield "exhaustive"
    if any(part in item.nodeid for part in LENGTHY):
        yield "lengthy"
    folder = next(filter(item.nodeid.startswith, KEPT_TOGETHER), None)
    yield pytest.mark.xdist_group(folder or item.nodeid.partition("::")[0])
