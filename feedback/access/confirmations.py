"""The second press that a settings form asks for, before a change that is easy to regret."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from django.http import HttpRequest
from django.utils.crypto import salted_hmac

from feedback.client.errors import Conflict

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
    typed = [
        (name, value)
        for name in sorted(visit.POST.keys() - _NOT_TYPED)
        for value in visit.POST.getlist(name)
    ]
    shown = [question, *consequences] if bound_to is None else bound_to
    asked = json.dumps([visit.get_full_path(), typed, shown], default=str)
    digest = salted_hmac(__name__, asked, algorithm="sha256").hexdigest()
    if consequences and answer != digest:
        raise Unconfirmed(question, consequences, verb, typed, digest, has_changed=bool(answer))
