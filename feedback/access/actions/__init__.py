"""Changes to members and keys."""

from feedback.access.actions.keys import create_key, create_token, managed_key, revoke_key
from feedback.access.actions.members import (
    add_member,
    clean_email,
    deactivate_member,
    link_chat_account,
)

__all__ = [
    "add_member",
    "clean_email",
    "create_key",
    "create_token",
    "deactivate_member",
    "link_chat_account",
    "managed_key",
    "revoke_key",
]
