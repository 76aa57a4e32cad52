"""The second press that a settings form asks for, before a change that is easy to regret."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from django.contrib import messages
from django.http import HttpRequest
from django.utils.crypto import salted_hmac

from feedback.client.errors import Conflict

_CONFIRMATION_SALT = "feedback.access." + "confirmations"
_ANSWER = "confirmed"
_NOT_TYPED = {_ANSWER, "csrfmiddlewaretoken"}


@dataclass
class Unconfirmed(Exception):
    """`ErrorPages` shows it as a page, whose buttons post the same form again with an answer."""

    question: str
    consequences: Sequence[str]
    verb: str
    typed: list[tuple[str, str]]
    digest: str
    has_changed: bool


@dataclass
class TurnedBack(Exception):
    """The press does nothing. `ErrorPages` takes the visitor to a page, and says why there."""

    reason: str
    url: str
    level: int = messages.ERROR


def typed_in(visit: HttpRequest) -> list[tuple[str, str]]:
    posted = (each for each in visit.POST.lists() if each[0] not in _NOT_TYPED)
    return [(name, value) for name, values in posted for value in values]


def confirm(
    visit: HttpRequest,
    question: str,
    consequences: Sequence[str],
    *,
    verb: str,
    bound_to: object = None,
) -> None:
    """Return only if the visitor has agreed to these consequences of this form, or there are none.

    Call it under the project's lock, just before the action. If the visitor goes back it raises
    `Conflict`, so that the view shows the form as it was typed. The answer holds for the words
    that were shown or, where they drift with time, for `bound_to`.
    """
    answer = visit.POST.get(_ANSWER)
    if answer == "no":
        raise Conflict("You did not confirm it, so everything is as it was.")
    typed = typed_in(visit)
    shown = [question, *consequences] if bound_to is None else bound_to
    asked = json.dumps([visit.get_full_path(), sorted(typed), shown], default=str)
    digest = salted_hmac(_CONFIRMATION_SALT, asked, algorithm="sha256").hexdigest()
    if consequences and answer != digest:
        raise Unconfirmed(question, consequences, verb, typed, digest, has_changed=bool(answer))
