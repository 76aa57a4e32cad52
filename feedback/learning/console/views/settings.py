"""Settings: the watch list, the phrase lists, and whether unknown artifact types are refused."""

from collections.abc import Callable, Sequence
from typing import Any

from django.http import HttpResponse, QueryDict
from django.shortcuts import render
from django.views.decorators.http import require_POST

from feedback.access.visitors import Visit, members_only
from feedback.client.errors import Invalid, NotFound
from feedback.domain.actors import Permission
from feedback.domain.edits import DEFAULT_LEXICON
from feedback.learning.actions import save_settings
from feedback.learning.console.forms.phrases import PhrasesForm
from feedback.learning.console.views.definitions import done, page_with_a_form
from feedback.learning.policy import MOST_WATCHED, LearningSettings, settings_of
from feedback.log.writing import locked


@require_POST
@members_only
def unknown_types(visit: Visit) -> HttpResponse:
    refuses = visit.POST.get("unknown") == "refuse"
    _change(visit, refuse_unknown_artifact_types=refuses)
    return done(visit, f"Unknown artifact types are {'refused' if refuses else 'accepted'}.")


@page_with_a_form
@members_only
def watch_list(visit: Visit) -> HttpResponse:
    def save(phrases: list[str]) -> str:
        _change(visit, watch_list=phrases)
        return "The watch list is saved."

    return _edit(visit, "watch_list", lambda settings: settings.watch_list, save, most=MOST_WATCHED)


@page_with_a_form
@members_only
def phrase_list(visit: Visit, name: str) -> HttpResponse:
    settings = settings_of(visit.actor)
    if name not in DEFAULT_LEXICON.lists:
        raise NotFound("There is no phrase list of that name.")

    def save(phrases: list[str]) -> str:
        lists = settings_of(visit.actor).phrase_lists
        others = {other: theirs for other, theirs in lists.items() if other != name}
        is_default = "restore" in visit.POST or set(phrases) == set(DEFAULT_LEXICON.lists[name])
        _change(visit, phrase_lists=others if is_default else others | {name: phrases})
        return f"The list “{name}” is {'the default one' if is_default else 'saved'}."

    context = {"name": name, "is_replaced": name in settings.phrase_lists}
    return _edit(
        visit, "phrase_list", lambda settings: settings.lexicon.lists[name], save, **context
    )


def _edit(
    visit: Visit,
    page: str,
    phrases_in: Callable[[LearningSettings], Sequence[str]],
    save: Callable[[list[str]], str],
    **context: Any,
) -> HttpResponse:
    def opened(data: QueryDict | None = None) -> PhrasesForm:
        return PhrasesForm(data, stored=phrases_in(settings_of(visit.actor)))

    is_post = visit.method == "POST"
    visit.actor.require(Permission.MANAGE if is_post else Permission.AUDIT)
    form = opened(visit.POST if is_post else None)
    if form.is_valid():
        with form.changing(opened), locked(visit.actor):
            try:
                return done(visit, save(form.cleaned_data["phrases"]))
            except Invalid as error:
                form.blame(error)
    status = Invalid.status if is_post else 200
    return render(visit, f"learning/settings/{page}.html", {"form": form, **context}, status=status)


def _change(visit: Visit, **changes: Any) -> None:
    """The settings are stored as one, so nothing may come between reading and saving them."""
    with locked(visit.actor):
        changed = LearningSettings.from_input(settings_of(visit.actor).model_dump() | changes)
        save_settings(changed, actor=visit.actor)
