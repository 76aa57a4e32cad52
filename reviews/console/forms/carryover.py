"""Carrying what a person touched in one revision's form over to the latest revision's."""

from dataclasses import dataclass, field

from django.http import QueryDict

from feedback.client.documents import differences, dotted, same
from feedback.client.wire.requests import ActionDecision, Verdict
from reviews.domain.merges import merged
from reviews.models import Request
from reviews.presentation.forms.fields import ABSENT
from reviews.presentation.forms.groups import Rows, is_in_new_row, parts_in
from reviews.presentation.forms.items import Editor, ItemForm
from reviews.presentation.forms.votes import VoteForm, revision_quoted
from reviews.presentation.values import Row, rows_of


@dataclass
class Change:
    """What the newer revision did to one item, and what that meant for the draft."""

    name: str | None
    rows: list[Row]
    #: A new proposal that is no edit.
    proposed: ActionDecision | None
    #: The arguments that both people changed. The form has this person's values.
    contested: list[str] = field(default_factory=list)
    #: By label, text that could not be merged, in a field that has since changed.
    left_out: list[tuple[str, str]] = field(default_factory=list)


def latest_form(request: Request, data: QueryDict | None) -> tuple[VoteForm, list[Change] | None]:
    """The form to show and, if `data` was typed under an earlier revision, what has changed."""
    latest = request.latest_revision()
    seen = revision_quoted(request, data) if data else None
    if data is None or seen is None or seen.number == latest.number:
        return VoteForm(request, latest, data), None
    earlier, blank = VoteForm(request, seen, data), VoteForm(request, latest)
    touched = data.copy()
    changes = list(map(_change_between, earlier.items, blank.items))
    for old, new in zip(earlier.items, blank.items, strict=True):
        _drop_untouched(touched, old, new)
    form = VoteForm(request, latest, touched)
    in_place = VoteForm(request, seen, _without_new_rows(data)).items
    for old, unextended, new, change in zip(
        earlier.items, in_place, form.items, changes, strict=True
    ):
        _merge_edit(old, unextended, new, change)
        if "respond" in old.editors:
            _merge_answer(old.editors["respond"], new.editors["respond"], change)
    return form, [each for each in changes if each.rows or each.proposed or each.left_out]


def _without_new_rows(data: QueryDict) -> QueryDict:
    rest = data.copy()
    for name in filter(is_in_new_row, data):
        del rest[name]
    return rest


def _change_between(old: ItemForm, new: ItemForm) -> Change:
    rows = [row for row in rows_of(old.args, edited=new.args) if row.changed]
    proposed = new.proposed if new.proposed != old.proposed else None
    is_in_rows = proposed is None or proposed.decision in {Verdict.APPROVE, Verdict.EDIT}
    return Change(new.item.name, rows, None if is_in_rows else proposed)


def _drop_untouched(data: QueryDict, old: ItemForm, new: ItemForm) -> None:
    if not old.is_touched and new.mode:
        data[f"{old.prefix}-mode"] = new.mode
    for each in old.fields:
        if not each.is_touched:
            data.pop(each.name, None)
    if "edit" not in old.editors or old.edit_so_far() is not ABSENT:
        return
    # With no value to merge, text that holds the earlier arguments would bring them back.
    altered = list(differences(old.args, new.args))
    for each in old.editors["edit"].fields:
        depths = ((path, min(len(path), len(each.path))) for path in altered)
        is_altered = any(path[:depth] == each.path[:depth] for path, depth in depths)
        if each.is_touched and is_altered and not is_in_new_row(each.name):
            data.pop(each.name, None)


def _note_left_out(old: Editor, new: Editor, change: Change) -> None:
    kept = {each.name for each in new.fields if each.typed is not None}
    lost = (each for each in old.fields if each.is_touched and each.name not in kept)
    change.left_out += [(each.label, each.text) for each in lost]


def _merge_edit(old: ItemForm, unextended: ItemForm, new: ItemForm, change: Change) -> None:
    """A field can hold much, such as a list. JSON shows a merge that the fields do not give."""
    if "edit" not in old.editors:
        return
    if (mine := old.edit_so_far()) is ABSENT:
        _note_left_out(old.editors["edit"], new.editors["edit"], change)
        return
    # New rows go in last. One in the place of a removed row would pass for an edit of that row.
    halfway = unextended.edit_so_far()
    wanted = merged(halfway, mine, merged(old.args, halfway, new.args))
    if_theirs_held = merged(halfway, merged(old.args, new.args, halfway), mine)
    change.contested = [dotted(*path) for path in differences(wanted, if_theirs_held)]
    carried = new.edit_so_far()
    if carried is ABSENT or not same(carried, wanted):
        new.show_as_json(wanted)


def _merge_answer(old: Editor, new: Editor, change: Change) -> None:
    """Field by field, because an answer is seldom a value before it is sent."""
    touched = {each.name: each for each in old.fields if each.is_touched}
    for each in new.fields:
        if (mine := touched.get(each.name)) is None:
            continue
        if each.kind is not mine.kind:
            each.typed = None
        elif each.is_touched and each.initial_text != mine.initial_text:
            change.contested.append(each.label)
    _note_left_out(old, new, change)
    extended = {
        part.name: len(part.rows)
        for part in parts_in(old.root)
        if isinstance(part, Rows) and not all(row.is_left_out for row in part.new_rows)
    }
    # Two people who fill in one list mostly mean the same rows, which must not be sent twice.
    for part in parts_in(new.root):
        if not isinstance(part, Rows) or part.name not in extended:
            continue
        if theirs := part.rows[extended[part.name] :]:
            change.contested.append(part.label or "the list")
            for removal in filter(None, (row.removal for row in theirs)):
                removal.typed = "on"
