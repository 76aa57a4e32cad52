"""The markers that follow from what a test uses, or from what CI has time for."""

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
    *(f"crash_free_state[{shape}-sync]" for shape in ("next_question", "parallel")),
    "test_make_demo_and_make_test_need_no_other_step",
    "runs_from_another_folder_with_its_styles[git]",
    "test_readiness_tells_of_a_broker_or_database_that_hangs",
    "test_clicks_and_links_work_on_a_sub_path",
    "test_a_slack_that_never_answers",
)
#: Where the two databases could differ most: locks, constraints, queries and raw SQL.
STORAGE = (
    *("tests/log/", "tests/records/", "tests/learning/", "tests/routing/", "tests/provenance/"),
    *("tests/reviews/test_", "tests/reviews/resume/", "tests/reviews/policy/", "tests/audit/"),
    *("tests/reviews/console/test_inbox", "tests/reviews/record/", "tests/access/test_isolation"),
    *("tests/access/test_throttling", "tests/notifications/incoming/", "tests/site/test_bad_input"),
)


def markers_of(item):
    if "template" in item.fixturenames:
        yield "processes"
    if "django_db_setup" in item.fixturenames and item.nodeid.startswith(STORAGE):
        yield "storage"
    if any(part in item.nodeid for part in EXHAUSTIVE):
        yield "exhaustive"
