"""The limits on files.

A file that does not fit becomes a placeholder, and its request is still filed.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeAlias, TypeVar

from feedback.client.connection import Call
from feedback.client.errors import Invalid
from feedback.client.wire import limits
from feedback.client.wire.attachments import (
    MAX_ATTACHMENTS,
    MAX_NAMED_ATTACHMENTS,
    AttachmentDraft,
    Omission,
)

Reply = TypeVar("Reply")

#: The attachments of each request in one call.
FileLists: TypeAlias = Sequence[Sequence[AttachmentDraft]]

# In base64, this many bytes pass a proxy with a limit of 1 MB, which is nginx's default.
_ROOM_BEHIND_A_PROXY = 512 * 1024


def within_count(drafts: Sequence[AttachmentDraft]) -> list[AttachmentDraft]:
    """As many drafts as one request can name. If there are more, the last one counts the rest."""
    if len(drafts) <= MAX_NAMED_ATTACHMENTS:
        return list(drafts)
    named = drafts[: MAX_NAMED_ATTACHMENTS - 1]
    rest = f"{len(drafts) - len(named)} more files"
    return [*named, AttachmentDraft(name=rest, left_out=Omission.TOO_MANY)]


def contents_of(lists: FileLists) -> dict[str, bytes]:
    every = (draft for drafts in lists for draft in drafts)
    return {str(draft.content_hash): draft.content for draft in every if draft.content is not None}


def within_limits(lists: FileLists, room: int | None = None) -> list[list[AttachmentDraft]]:
    """Fit the files to the limits, earliest first. Content that several share is sent only once."""
    budget = _Budget(contents_of(lists), room)
    return [budget.spend_on(drafts) for drafts in lists]


class _Budget:
    def __init__(self, contents: dict[str, bytes], room: int | None) -> None:
        self._contents, self._included = contents, set[str]()
        self._room = limits.MAX_ATTACHMENT_TOTAL_BYTES if room is None else room
        self._when_full = Omission.NO_ROOM if room is None else Omission.REFUSED

    def spend_on(self, drafts: Sequence[AttachmentDraft]) -> list[AttachmentDraft]:
        fitted: list[AttachmentDraft] = []
        for index, draft in enumerate(drafts):
            kept = [each.content_hash for each in fitted if each.content_hash]
            if draft.content_hash is None:
                fitted.append(draft)
            elif draft.content_hash not in self._contents:
                raise Invalid.field(f"attachments.{index}.sha256", "is of no file in this call")
            elif not (draft.role and draft.content_hash in kept):  # A message only repeats it.
                fitted.append(self._fitted(draft, draft.content_hash, len(kept)))
        return fitted

    def _fitted(self, draft: AttachmentDraft, sha256: str, earlier: int) -> AttachmentDraft:
        content = self._contents[sha256]
        if len(content) > limits.MAX_ATTACHMENT_BYTES:
            return draft.with_source(left_out=Omission.TOO_LARGE, size=len(content))
        if earlier >= MAX_ATTACHMENTS:
            return draft.with_source(left_out=Omission.TOO_MANY, size=len(content))
        if sha256 in self._included:
            return draft.with_source(sha256=sha256)
        if len(content) > self._room:
            return draft.with_source(left_out=self._when_full, size=len(content))
        self._room -= len(content)
        self._included.add(sha256)
        # Text is sent as base64, which the limit on a body allows for. JSON can take six times the
        # bytes.
        return draft.with_source(data=content) if draft.data is None else draft


def call_with_files(
    lists: FileLists, call_with: Callable[[FileLists], Call[Reply]], room: int | None = None
) -> Call[Reply]:
    """The call with these files. If the call is refused for its size, it is repeated with fewer."""
    fitted = within_limits(lists, room)
    if not (size := sum(map(len, contents_of(fitted).values()))):
        return call_with(fitted)
    less = _ROOM_BEHIND_A_PROXY if size > _ROOM_BEHIND_A_PROXY else 0
    return replace(call_with(fitted), smaller=partial(call_with_files, lists, call_with, less))
