"""The part of the vote form with which a reviewer also allows the like of a call."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import islice
from typing import Any

from django.http import QueryDict

from feedback.access.queries import actor_names
from feedback.client.errors import Invalid
from feedback.client.wire.grants import ANY_VALUE, MAX_GRANT_CONDITIONS, GrantDraft
from reviews.domain.calls import Call
from reviews.domain.commands import Command
from reviews.domain.conditions import Operator
from reviews.domain.grants import has_secret, is_approvable_call
from reviews.domain.rules import calls_asked
from reviews.domain.votes import Actions
from reviews.models import Request, Revision
from reviews.policy.grants import call_approved, cannot_give, check_grant, why_no_grant
from reviews.presentation.grants import sentence_for, span_in_words

#: The name of the box that asks for a grant. The other inputs' names start with it.
GRANT_BOX = "grant"

_SPANS = (300.0, 900.0, 3600.0, 4 * 3600.0, 8 * 3600.0, 86400.0, 7 * 86400.0)
_USUAL_SPAN = 3600.0
_EXACT, _AT_MOST, _RUNS = "exact", "at_most", "runs "
_COMMAND_NAME = re.compile(r"(?:.*[_-])?(?:command|cmd|argv)(?:[_-]?line)?", re.IGNORECASE)
_MOST_LEADING_WORDS = 3
# A chat may show no more than 75 characters of an option.
_LONGEST_LEADING_WORDS = 40
# An argument can take two conditions.
_MOST_ARGUMENTS = MAX_GRANT_CONDITIONS // 2
_SUBJECTS = {
    GRANT_BOX: "A grant",
    "grant.expires_in": "The time",
    "grant.max_calls": "The number of calls",
}


@dataclass
class Menu:
    name: str
    label: str
    #: The label of each option, by its value.
    options: dict[str, str]
    initial: str
    posted: str | None = None

    @property
    def chosen(self) -> str:
        return self.initial if self.posted is None else self.posted


class GrantForm:
    """It has menus only if the request can give a grant. Otherwise `objection` says why not."""

    def __init__(self, request: Request, revision: Revision) -> None:
        self._request, self._revision = request, revision
        self.is_wanted, self.max_calls = False, ""
        self.errors: list[str] = []
        #: What the previewed grant would allow.
        self.sentence = ""
        #: For each call that can be granted, by its index, a menu for each of its arguments.
        self.arguments: dict[int, list[Menu]] = {}
        self.objection = why_no_grant(request, revision)
        if self.objection is None:
            self.arguments = dict(_argument_menus(request))
            self.objection = None if self.arguments else "its call has a masked secret"
        tools = {str(i): f"{i + 1}. {request.form.items[i].name}" for i in self.arguments}
        self.call = Menu("grant-call", "Which call", tools, next(iter(tools), ""))
        self.span = _span_menu(revision.policy_in_force.grant_limit if self.arguments else None)

    @property
    def is_offered(self) -> bool:
        return self.objection is None

    @property
    def menus(self) -> list[Menu]:
        return [self.call, self.span, *(m for menus in self.arguments.values() for m in menus)]

    @property
    def is_touched(self) -> bool:
        is_chosen = any(menu.chosen != menu.initial for menu in self.menus)
        return self.is_wanted or (self.is_offered and (is_chosen or bool(self.max_calls)))

    def bind(self, data: QueryDict) -> None:
        self.is_wanted = GRANT_BOX in data
        self.max_calls = data.get("grant-max-calls", "").strip()
        for menu in self.menus:
            menu.posted = data.get(menu.name)

    def read(self, actions: Actions) -> GrantDraft:
        """The grant that goes with these checked verdicts. Raises `Invalid` as the vote would."""
        if self.objection:
            raise cannot_give(self.objection)
        if any(menu.chosen not in menu.options for menu in self.menus):
            raise cannot_give("one of your choices is no longer offered")
        if self.max_calls and not re.fullmatch("[0-9]{1,9}", self.max_calls):
            raise Invalid.field("grant.max_calls", "must be a whole number, or empty")
        index = int(self.call.chosen)
        call = call_approved(self._request, actions, index)
        asked = {
            "call": index,
            "conditions": [c for menu in self.arguments[index] for c in _conditions(menu, call)],
            "expires_in": float(self.span.chosen),
            "max_calls": int(self.max_calls) if self.max_calls else None,
        }
        try:
            draft = GrantDraft.from_input(asked)
        except Invalid as error:
            raise error.under(GRANT_BOX) from None
        self._preview(actions, draft)
        return draft

    def _preview(self, actions: Actions, draft: GrantDraft) -> None:
        request = self._request
        checked = check_grant(request, self._revision, actions, draft)
        self.sentence = sentence_for(
            checked.terms,
            agent=actor_names([request.owner])[request.owner],
            graph=request.event.graph_id,
            seconds=checked.seconds,
            max_calls=checked.max_calls,
        )

    def add_error(self, place: str, cause: str) -> None:
        if subject := _SUBJECTS.get(place):
            self.errors.append(f"{subject} {cause}.")
        else:
            self.errors.append("The call as you approve it must itself meet what you allow.")


def _span_menu(limit: float | None) -> Menu:
    spans = [*(span for span in _SPANS if span < limit), limit] if limit else []
    options = {repr(span): span_in_words(span) for span in spans}
    return Menu("grant-span", "For", options, repr(min(limit or 0.0, _USUAL_SPAN)))


def _argument_menus(request: Request) -> Iterator[tuple[int, list[Menu]]]:
    calls = calls_asked(request.form, request.origin)
    for index, (item, call) in enumerate(zip(request.form.items, calls, strict=True)):
        if is_approvable_call(item) and not has_secret(item.args, call):
            # A path cannot name an argument that has a full stop in its name.
            names = islice((n for n in item.args if n and "." not in n), _MOST_ARGUMENTS)
            menus = [
                Menu(f"grant{index}-arg{number}", name, _options(call, name), _EXACT)
                for number, name in enumerate(names)
            ]
            yield index, menus


def _options(call: Call, name: str) -> dict[str, str]:
    options, value = {_EXACT: "Exactly as approved"}, call.args[name]
    if _is_amount(value):
        options[_AT_MOST] = "From 0 to this value"
    command = Command.read(value) if _COMMAND_NAME.fullmatch(name) else None
    if command is not None and command.is_simple_for(str(call.tool)):
        options |= {_RUNS + words: f"Any “{words}” command" for words in _leading(command.parts[0])}
    return options | {ANY_VALUE: "Any value"}


def _is_amount(value: Any) -> bool:
    return isinstance(value, int | float | Decimal) and not isinstance(value, bool) and value >= 0


def _leading(words: Sequence[str]) -> Iterator[str]:
    """The narrowest choice comes first."""
    for count in range(min(len(words), _MOST_LEADING_WORDS), 0, -1):
        text = shlex.join(words[:count])
        if len(text) <= _LONGEST_LEADING_WORDS and Command.read(text) is not None:
            yield text


def _conditions(menu: Menu, call: Call) -> Iterator[dict[str, Any]]:
    """`call` has the arguments after any edit. "At most" starts at 0, or -5000 would pass too."""
    path, value = f"args.{menu.label}", call.args.get(menu.label)
    if menu.chosen == ANY_VALUE:
        yield {"path": path, "operator": ANY_VALUE}
    elif menu.chosen == _AT_MOST:
        yield {"path": path, "operator": Operator.GTE.value, "value": 0}
        yield {"path": path, "operator": Operator.LTE.value, "value": _as_json(value)}
    elif menu.chosen.startswith(_RUNS):
        words = menu.chosen.removeprefix(_RUNS)
        yield {"path": path, "operator": Operator.RUNS.value, "value": words}


def _as_json(value: Any) -> Any:
    return float(value) if isinstance(value, Decimal) else value
