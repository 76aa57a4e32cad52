"""A member's accounts in chats: the log explains their rows, and an upgrade keeps them."""

import pytest

from feedback.access.actions.members import link_chat_account
from feedback.access.chats import account_ids_of
from feedback.log.verify import Tampered, rebuild, verify
from tests.support.desk import Desk


@pytest.mark.parametrize("forged", ["U0MALLORY", None])
def test_an_account_that_differs_from_the_log_is_found_and_rebuilt(project, forged):
    kim = project.member("kim")
    for account_id in ("U0FIRST", None, "U0KIM"):
        link_chat_account("slack", kim.id, account_id, actor=project.operator)
    verify(project.row)

    if forged:
        kim.chat_accounts.update(account_id=forged)
    else:
        kim.chat_accounts.all().delete()
    with pytest.raises(Tampered, match="chat account"):
        verify(project.row)
    rebuild(project.row)
    assert account_ids_of(kim) == {"slack": "U0KIM"}


@pytest.mark.processes
def test_an_upgrade_keeps_the_slack_ids_that_members_had(template, tmp_path):
    """Going back drops the new table, so the log verifies only if the upgrade fills it again."""
    with Desk(template, tmp_path) as desk:
        for command in (
            ("adduser", "kim@example.com", "--role", "reviewer", "--slack-id", "U012AB3CD"),
            ("migrate", "access", "0004"),
            ("migrate",),
        ):
            result = desk.command(*command)
            assert result.returncode == 0, result.stderr
        assert "access.0005_chat_accounts" in result.stdout
        desk.assert_log_verifies()
