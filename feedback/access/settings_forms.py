"""Forms that notice when what they show has changed since they were opened.

A form carries the values that it was opened with. They are compared with the stored ones under the
project's lock, so only a change to something on the form holds it up.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Self

from django import forms
from django.core import signing
from django.db.models import QuerySet
from django.forms.utils import pretty_name
from django.http import HttpRequest, QueryDict
from django.utils.html import format_html
from django.utils.safestring import SafeString

from feedback.access.forms import ActionForm
from feedback.access.secrets import fingerprint_of
from feedback.access.submissions import NotCarriedOut, typed_in
from feedback.access.visitors import Visit, url_of
from feedback.client.documents import plain_text
from feedback.client.errors import Conflict, Invalid
from feedback.log.writing import precondition

#: Each field's value, as a browser posts it.
type Values = dict[str, list[str]]

_OPENED = "opened"


class SettingsForm(ActionForm):
    def __init__(
        self, *arguments: Any, secrets: Mapping[str, str | None] | None = None, **options: Any
    ) -> None:
        """`secrets` maps labels to the stored secrets that the form replaces but does not show."""
        super().__init__(*arguments, **options)
        self._secrets = {label: fingerprint_of(each) for label, each in (secrets or {}).items()}

    def opened_input(self) -> SafeString:
        """A form that is shown again, as after a mistake, still dates from when it was opened."""
        opened = self.data.get(_OPENED, "") if self.is_bound else self._signed()
        mark = " data-typed" if self.is_bound else ""
        return format_html('<input type="hidden" name="{}" value="{}"{}>', _OPENED, opened, mark)

    @contextmanager
    def creating(self, what: str, namesakes: QuerySet[Any]) -> Iterator[None]:
        """Wrap an action that creates something, and refuse it if the name is taken."""
        with self.showing_refusals(), precondition(lambda: self.require_new(what, namesakes)):
            yield

    @contextmanager
    def changing(self, reopen: Callable[[], Self]) -> Iterator[None]:
        """Wrap an action that changes something. `reopen` returns a form for what is stored now."""
        with self.showing_refusals(), precondition(lambda: self.require_unchanged(reopen())):
            yield

    def require_new(self, what: str, namesakes: QuerySet[Any]) -> None:
        if namesakes.exists():
            raise Invalid.field("name", f"is the name of another {what}")

    def require_unchanged(self, fresh: Self) -> None:
        """Raise if what is stored has changed. Fields the visitor left alone get the new values."""
        typed = self.values()
        if not (changes := fresh.changes_since(self.data, unless=typed)):
            return
        was = _opened_in(self.data).get("values", {})
        self.data = self.data.copy()  # type: ignore[attr-defined]
        self.data[_OPENED] = fresh._signed()
        for name, values in typed.items():
            if values == was.get(name):
                self.take_over(name, fresh)
        secrets = (field.label for field in self if _is_secret(field) and field.data)
        retype = "".join(f" Type “{label}” again." for label in secrets)
        raise Conflict(
            f"{changes} The form now has the newer values, except where you typed your own."
            f"{retype} Check it, and send it again."
        )

    def values(self) -> Values:
        shown = (field for field in self if not (field.field.disabled or _is_secret(field)))
        return {field.name: _as_posted(field) for field in shown}

    def take_over(self, name: str, fresh: Self) -> None:
        if isinstance(self.data, QueryDict):
            self.data.setlist(name, fresh.values()[name])

    def changes_since(self, posted: Mapping[str, Any], unless: Values | None = None) -> str:
        """How this fresh form differs from the one that was posted, in words."""
        if not posted.get(_OPENED):
            return ""
        if not (opened := _opened_in(posted)):
            return "This page is too old to tell what has changed since you opened it."
        changes = [
            f"“{self._label(name)}” {self._change(name, opened['values'].get(name, []), now)}"
            for name, now in self.values().items()
            if now not in (opened["values"].get(name, []), (unless or {}).get(name))
        ]
        retyped = [fingerprint_of(value) for value in posted.values() if value]
        changes += [
            f"{label} has changed"
            for label, now in self._secrets.items()
            if now not in (opened["secrets"].get(label), *retyped)
        ]
        return f"Since you opened this page, {'; '.join(changes)}." if changes else ""

    def _signed(self) -> str:
        labels = {field.name: None if _is_secret(field) else str(field.label) for field in self}
        opened = {"values": self.values(), "secrets": self._secrets, "labels": labels}
        return signing.Signer(salt=__name__).sign_object(opened, compress=True)

    def _label(self, name: str) -> str:
        return str(self[name].label) if name in self.fields else pretty_name(name)

    def _change(self, name: str, was: list[str], now: list[str]) -> str:
        field = self.fields.get(name)
        if isinstance(field, forms.BooleanField):
            return f"was turned {'on' if now else 'off'}"
        names = {str(value): str(label) for value, label in getattr(field, "choices", ())}
        old, new = (
            [names.get(line, line) for value in values for line in value.splitlines()]
            for values in (was, now)
        )
        if max(len(old), len(new)) == 1:
            return f"went from {_listed(old)} to {_listed(new)}"
        moves = {
            "gained": [e for e in new if e not in old],
            "lost": [e for e in old if e not in new],
        }
        said = (f"{verb} {_listed(lines)}" for verb, lines in moves.items() if lines)
        return " and ".join(said) or "was put in another order"


@contextmanager
def removing(
    reopen: Callable[[], SettingsForm], visit: Visit, page: str, *which: object
) -> Iterator[None]:
    """Wrap a removal. If what the form showed has changed, go back to `page` instead."""

    def check() -> None:
        if changes := reopen().changes_since(visit.POST):
            raise NotCarriedOut(f"Nothing was removed. {changes}", url_of(visit, page, *which))

    with precondition(check):
        yield


def typed_into_settings(visit: HttpRequest) -> list[tuple[str, str]] | None:
    """If a settings form was posted, its labels and values, apart from secrets."""
    if not (opened := _opened_in(visit.POST)):
        return None
    labels = opened["labels"] | {_OPENED: None}
    typed = ((labels.get(name, pretty_name(name)), value) for name, value in typed_in(visit))
    return [(label, value) for label, value in typed if label and value]


def _opened_in(posted: Mapping[str, Any]) -> dict[str, Any]:
    try:
        return dict(signing.Signer(salt=__name__).unsign_object(posted.get(_OPENED, "")))
    except signing.BadSignature:
        return {}


def _is_secret(field: forms.BoundField) -> bool:
    return isinstance(field.field.widget, forms.PasswordInput)


def _as_posted(field: forms.BoundField) -> list[str]:
    value = field.value()
    if isinstance(field.field, forms.BooleanField):
        return ["on"] if value else []
    if isinstance(value, list | tuple):
        return sorted(map(str, value))
    text = "" if value is None else str(value).replace("\r\n", "\n")
    return [text] if text else []


def _listed(lines: list[str]) -> str:
    return plain_text(", ".join(lines), longest=200) or "nothing"
