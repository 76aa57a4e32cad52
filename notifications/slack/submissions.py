"""A modal that has been sent. The answer closes it, marks its faults, or says why it is void."""

from collections.abc import Iterator
from typing import Any

from django.http import QueryDict

from feedback.client.errors import DeskError, Invalid, NotFound, Unavailable
from feedback.client.wire.requests import Verdict
from feedback.domain.actors import Actor
from notifications.slack import people
from notifications.slack.credentials import Sender
from notifications.slack.display import blocks, modals
from notifications.slack.payloads import EACH, Submission
from reviews.actions.decisions import decide
from reviews.models import Request
from reviews.presentation.forms.fields import with_plain_line_ends
from reviews.presentation.forms.votes import VoteForm

#: Faults are shown under inputs, and every modal has this one.
_ANYWHERE = "comment"


def handle(submission: Submission, sender: Sender) -> dict[str, Any]:
    target = submission.view.private_metadata
    try:
        request = people.request_at(target, sender)
    except NotFound as error:
        return _void(error.detail, None, [])
    form = None
    try:
        actor = people.actor_for(submission.user.id, request)
        form = VoteForm(request, people.revision_seen(request, target))
        form = VoteForm(request, form.revision, _as_posted(submission, form))
        _decide(request, form, target.mode, actor)
    except Unavailable as error:
        return {"response_action": "errors", "errors": {_ANYWHERE: error.detail}}
    except DeskError as error:
        return _void(*people.explain(error, request), form.typed if form else [])
    return _marked(form, set(submission.typed)) if form.has_errors else {}


def _as_posted(submission: Submission, blank: VoteForm) -> QueryDict:
    """What the console's form would have posted."""
    typed, mode = submission.typed, submission.view.private_metadata.mode
    for item in blank.items:
        if mode != EACH:
            typed[f"{item.prefix}-mode"] = mode
        for field in item.fields:
            # Text that Slack has only trimmed was not edited.
            if with_plain_line_ends(typed.get(field.name, "")) == field.text.strip():
                typed.pop(field.name, None)
    data = QueryDict(mutable=True)
    data.update(typed)
    return data


def _decide(request: Request, form: VoteForm, mode: str, actor: Actor) -> None:
    if not modals.is_offered(form, mode):
        raise Invalid("This request cannot be answered in that way.")
    _mark_unused_fields(form)
    ballot = form.read(rejecting=mode == Verdict.REJECT)
    if ballot is not None and not form.has_errors:
        try:
            decide(request.id, ballot, actor=actor)
        except Invalid as error:
            form.add_errors(error)
            if not form.has_errors:
                raise


def _mark_unused_fields(form: VoteForm) -> None:
    """A modal shows every editor at once. Approving after an edit must not drop the edit."""
    for item in form.items:
        for mode, editor in item.editors.items():
            for field in editor.fields:
                if field.is_touched and mode != item.mode:
                    field.errors.append(f"Choose {modals.TITLES[mode]} above, or undo this.")


def _marked(form: VoteForm, shown: set[str]) -> dict[str, Any]:
    errors: dict[str, list[str]] = {}
    for name, label, faults in _faults(form):
        placed = faults if name in shown else [f"{label}{fault}" for fault in faults]
        errors.setdefault(name if name in shown else _ANYWHERE, []).extend(placed)
    said = {name: blocks.line(" ".join(faults), 500) for name, faults in errors.items() if faults}
    return {"response_action": "errors", "errors": said}


def _faults(form: VoteForm) -> Iterator[tuple[str, str, list[str]]]:
    yield from ((name, "", faults) for name, faults in form.errors.items())
    for item in form.items:
        yield f"{item.prefix}-mode", "", item.errors
        yield from ((field.name, f"{field.label}: ", field.errors) for field in item.fields)


def _void(text: str, url: str | None, typed: list[tuple[str, str]]) -> dict[str, Any]:
    return {"response_action": "update", "view": modals.refusal(text, url, typed)}
