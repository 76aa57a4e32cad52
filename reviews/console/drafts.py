"""A page's draft: its form as it was last posted, to be bound again when the page is opened."""

from collections.abc import Collection
from uuid import UUID

from django.http import QueryDict

from feedback.access.visitors import Visit
from feedback.client.documents import digest_of
from feedback.domain.actors import Actor
from feedback.extensions.redaction import redact
from reviews.actions import discard_draft, save_draft
from reviews.models import DraftDecision, Request
from reviews.presentation.forms.votes import VoteForm, revision_quoted

#: These are the page's or a button's own, and nobody has typed them.
_NOT_KEPT = {
    *("csrfmiddlewaretoken", "decision", "draft", "previewed", "then"),
    *("email", "priority", "open", "add_row"),
}
#: As when they are sent. The other fields go to the agent, and must stay as they were typed.
_REDACTED = {"note", "text"}


class PageDraft:
    """The signed-in person's own, on the page of one request or of several."""

    def __init__(
        self, visit: Visit, request_ids: Collection[UUID], *, in_bulk: bool = False
    ) -> None:
        self._actor, self._request_ids = visit.actor, request_ids
        self._is_autosave = visit.is_refresh
        ids = sorted(map(str, request_ids))
        self.page = digest_of(ids) if in_bulk else ids[0]
        stored = DraftDecision.objects.filter(actor=visit.actor.id, page=self.page).first()
        self._fields: dict[str, list[str]] = stored.fields if stored else {}

    @property
    def data(self) -> QueryDict | None:
        data = QueryDict(mutable=True)
        for name, texts in self._fields.items():
            data.setlist(name, texts)
        return data or None

    @property
    def version(self) -> str:
        """By which a tab sees that another has changed it. Empty if there is no draft."""
        return digest_of(self._fields) if self._fields else ""

    def keep(self, posted: QueryDict, *, is_touched: bool) -> None:
        fields = {
            name: redact(texts) if name in _REDACTED else texts
            for name, texts in posted.lists()
            if name not in _NOT_KEPT
        }
        if is_touched and fields != self._fields:
            save_draft(self.page, self._request_ids, fields, actor=self._actor)
            self._fields = fields
        # A button on a tab that never showed the draft does not take it back.
        elif not is_touched and (self._is_autosave or posted.get("draft") == self.version):
            self.discard()

    def discard(self) -> None:
        if self._fields:
            discard_draft(self.page, actor=self._actor)
        self._fields = {}


def keep_ballot(visit: Visit, request: Request, posted: QueryDict) -> None:
    """Every button on a request's page posts its form, and with it the comment's `text`."""
    if "draft" in posted and (seen := revision_quoted(request, posted)):
        is_touched = VoteForm(request, seen, posted).is_touched or bool(posted.get("text"))
        PageDraft(visit, [request.id]).keep(posted, is_touched=is_touched)


def drafted_among(requests: Collection[Request], actor: Actor) -> set[UUID]:
    """The ids of those on whose own pages a person has a draft."""
    pages = [str(request.id) for request in requests if request.is_pending]
    theirs = DraftDecision.objects.filter(actor=actor.id, page__in=pages)
    return set(map(UUID, theirs.values_list("page", flat=True)))
