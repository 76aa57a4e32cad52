"""The settings pages for learning."""

from collections.abc import Callable, Sequence
from typing import Any
from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from feedback.access.settings_forms import removing
from feedback.access.visitors import Visit, members_only
from feedback.client.errors import Invalid, NotFound
from feedback.domain.actors import Permission
from feedback.domain.edits import DEFAULT_LEXICON
from feedback.domain.signals import BUILT_IN_ACTIONS
from feedback.learning.actions.definitions import remove_definition, save_settings
from feedback.learning.console import words
from feedback.learning.console.forms import FORMS, SCOPES, DefinitionForm, PhrasesForm
from feedback.learning.models import Definition
from feedback.learning.policy import MOST_WATCHED, LearningSettings, definitions_of, settings_of
from feedback.log.writing import locked

Kind = Definition.Kind
_page_with_a_form = require_http_methods(["GET", "HEAD", "POST"])


@require_safe
@members_only
def overview(visit: Visit) -> HttpResponse:
    settings = settings_of(visit.actor)
    context = {
        "rules": [_in_words(rule) for rule in definitions_of(Kind.RULE, actor=visit.actor)],
        "actions": definitions_of(Kind.ACTION, actor=visit.actor),
        "built_in_actions": BUILT_IN_ACTIONS,
        "artifact_types": definitions_of(Kind.ARTIFACT_TYPE, actor=visit.actor),
        "settings": settings,
        "phrase_lists": [(n, n in settings.phrase_lists) for n in sorted(settings.lexicon.lists)],
    }
    return render(visit, "learning/settings/overview.html", context)


def _in_words(rule: Definition) -> dict[str, object]:
    predicate = rule.body["applies_when"].items()
    return {
        "stored": rule,
        "conditions": [(words.spaced(name).lower(), value) for name, value in predicate if value],
        "scope": SCOPES[rule.body["scope"]].lower(),
        "window": words.span(rule.body["window_seconds"] * 1000),
    }


@_page_with_a_form
@members_only
def new(visit: Visit, kind: Definition.Kind) -> HttpResponse:
    visit.actor.require(Permission.MANAGE)
    return _edit_definition(visit, kind, None)


@_page_with_a_form
@members_only
def edit(visit: Visit, definition_id: UUID) -> HttpResponse:
    stored = _find_definition(visit, definition_id)
    return _edit_definition(visit, Kind(stored.kind), stored)


@require_POST
@members_only
def remove(visit: Visit, definition_id: UUID) -> HttpResponse:
    stored = _find_definition(visit, definition_id)
    with removing(lambda: _reopened(visit, stored), visit, "definition", definition_id):
        remove_definition(Kind(stored.kind), stored.name, actor=visit.actor)
    return _back_to_overview(visit, f"The {Kind(stored.kind).label} “{stored.name}” is removed.")


def _back_to_overview(visit: Visit, message: str) -> HttpResponse:
    messages.success(visit, message)
    return redirect(f"{reverse('learning')}?project={visit.member.project.slug}")


def _find_definition(visit: Visit, definition_id: UUID) -> Definition:
    visit.actor.require(Permission.AUDIT)
    definitions = Definition.objects.of(visit.actor.project_id).filter(kind__in=list(FORMS))
    return get_object_or_404(definitions, pk=definition_id)


def _reopened(visit: Visit, stored: Definition) -> DefinitionForm:
    return FORMS[stored.kind](None, stored=_find_definition(visit, stored.id), actor=visit.actor)


def _edit_definition(
    visit: Visit, kind: Definition.Kind, stored: Definition | None
) -> HttpResponse:
    is_post = visit.method == "POST"
    visit.actor.require(Permission.MANAGE if is_post else Permission.AUDIT)
    form = FORMS[kind](visit.POST if is_post else None, stored=stored, actor=visit.actor)
    if form.is_valid():
        name = stored.name if stored else form.cleaned_data["name"]
        namesakes = Definition.objects.of(visit.actor.project_id).filter(kind=kind, name=name)
        with (
            form.changing(lambda: _reopened(visit, stored))
            if stored
            else form.creating(kind.label, namesakes)
        ):
            form.save(name)
            return _back_to_overview(visit, f"The {kind.label} “{name}” is saved.")
    context = {"kind": kind, "stored": stored, "form": form}
    return render(visit, form.template, context, status=Invalid.status if is_post else 200)


@require_POST
@members_only
def unknown_types(visit: Visit) -> HttpResponse:
    refuses = visit.POST.get("unknown") == "refuse"
    _change_settings(visit, refuse_unknown_artifact_types=refuses)
    return _back_to_overview(
        visit, f"Unknown artifact types are {'refused' if refuses else 'accepted'}."
    )


@_page_with_a_form
@members_only
def watch_list(visit: Visit) -> HttpResponse:
    def save(phrases: list[str]) -> str:
        _change_settings(visit, watch_list=phrases)
        return "The watch list is saved."

    return _edit_phrases(
        visit, "watch_list", lambda settings: settings.watch_list, save, most=MOST_WATCHED
    )


@_page_with_a_form
@members_only
def phrase_list(visit: Visit, name: str) -> HttpResponse:
    settings = settings_of(visit.actor)
    if name not in DEFAULT_LEXICON.lists:
        raise NotFound("There is no phrase list of that name.")

    def save(phrases: list[str]) -> str:
        lists = settings_of(visit.actor).phrase_lists
        others = {other: theirs for other, theirs in lists.items() if other != name}
        is_default = "restore" in visit.POST or set(phrases) == set(DEFAULT_LEXICON.lists[name])
        _change_settings(visit, phrase_lists=others if is_default else others | {name: phrases})
        return f"The list “{name}” is {'the default one' if is_default else 'saved'}."

    context = {"name": name, "is_replaced": name in settings.phrase_lists}
    return _edit_phrases(
        visit, "phrase_list", lambda settings: settings.lexicon.lists[name], save, **context
    )


def _edit_phrases(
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
                return _back_to_overview(visit, save(form.cleaned_data["phrases"]))
            except Invalid as error:
                form.blame(error)
    status = Invalid.status if is_post else 200
    return render(visit, f"learning/settings/{page}.html", {"form": form, **context}, status=status)


def _change_settings(visit: Visit, **changes: Any) -> None:
    """The settings are one document, so the lock is held from reading them until saving them."""
    with locked(visit.actor):
        changed = LearningSettings.from_input(settings_of(visit.actor).model_dump() | changes)
        save_settings(changed, actor=visit.actor)
