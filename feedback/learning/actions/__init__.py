"""Changes to signals and to the policy on them."""

from feedback.learning.actions.capture import capture_signal, capture_signals
from feedback.learning.actions.definitions import (
    remove_definition,
    save_action,
    save_artifact_type,
    save_rule,
    save_settings,
)
from feedback.learning.actions.signals import retract_signal

__all__ = [
    "capture_signal",
    "capture_signals",
    "remove_definition",
    "retract_signal",
    "save_action",
    "save_artifact_type",
    "save_rule",
    "save_settings",
]
