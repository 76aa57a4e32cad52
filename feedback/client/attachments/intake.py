"""How a desk, real or fake, reads the files of one call. A file's content decides its type."""

import hashlib
import mimetypes
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

from feedback.client.attachments.budget import FileLists, contents_of, within_limits
from feedback.client.wire.attachments import Attachment, AttachmentDraft, Display, Omission

_SIGNATURES = {
    "image/png": re.compile(rb"\x89PNG\r\n\x1a\n"),
    "image/jpeg": re.compile(rb"\xff\xd8\xff"),
    "image/gif": re.compile(rb"GIF8[79]a"),
    "image/webp": re.compile(rb"RIFF....WEBP", re.DOTALL),
    "image/avif": re.compile(rb"....ftypavi[fs]", re.DOTALL),
    "application/pdf": re.compile(rb"%PDF-"),
}
#: These types are offered as downloads, because a reviewer is not meant to read their source.
_MARKUP = {"text/html", "application/xhtml+xml", "image/svg+xml"}
_MEDIA_TYPE = re.compile(r"[a-z]{1,20}/[a-z0-9][a-z0-9.+-]{0,99}")
_UNKNOWN = "application/octet-stream"
_LONGEST_NAME = 200
# A long name keeps its end, because the extension says what a computer will do with the file.
_KEPT_OF_THE_END = 40


@dataclass(frozen=True)
class AttachedFiles:
    """One request's attachments, and the contents that have yet to be stored, by their hashes."""

    attachments: list[Attachment] = field(default_factory=list)
    contents: dict[str, bytes] = field(default_factory=dict)

    def as_stored(self) -> list[dict[str, Any]]:
        return [each.model_dump(mode="json", exclude_defaults=True) for each in self.attachments]


@dataclass(frozen=True)
class _Examined:
    content: bytes
    sha256: str
    #: The type that the content's first bytes show.
    media_type: str | None
    shown_as: Display


class FileIntake:
    """Examines each content once, however many of the call's requests share it."""

    def __init__(
        self,
        lists: FileLists,
        redact: Callable[[Any], Any],
        can_show_image: Callable[[bytes], bool] = bool,
    ) -> None:
        self._lists = within_limits(lists)
        self._given, self._examined = contents_of(self._lists), dict[str, _Examined]()
        self._redact, self._can_show_image = redact, can_show_image

    def files_of(self, index: int = 0) -> AttachedFiles:
        files = AttachedFiles()
        for draft in self._lists[index]:
            labels = self._labels_of(draft)
            if (given := draft.content_hash) is None:
                why = draft.left_out or Omission.NOT_FETCHED
                files.attachments.append(Attachment(**labels, size=draft.size, left_out=why))
                continue
            if given not in self._examined:
                self._examined[given] = self._examine(self._given[given])
            file = self._examined[given]
            files.contents[file.sha256] = file.content
            files.attachments.append(_attachment(file, labels, is_masked=file.sha256 != given))
        return files

    def _labels_of(self, draft: AttachmentDraft) -> dict[str, Any]:
        # The name is redacted before it is cut, because part of a credential would not be
        # recognised.
        name, url = (text and self._redact(text) for text in (draft.name, draft.url))
        name = _bare_name(name or unquote(re.split("[?#]", url or "")[0]).replace("\0", ""))
        media_type = _claimed_type(draft.media_type or "", name)
        return {"name": name, "media_type": media_type, "url": url, "role": draft.role}

    def _examine(self, content: bytes) -> _Examined:
        signed = next((name for name, start in _SIGNATURES.items() if start.match(content)), None)
        if signed == "application/pdf":
            shown_as = Display.PDF
        elif signed and self._can_show_image(content):
            shown_as = Display.IMAGE
        elif (text := _text_in(content)) is None:
            shown_as = Display.DOWNLOAD
        else:
            content, signed, shown_as = self._redact(text).encode(), None, Display.TEXT
        return _Examined(content, hashlib.sha256(content).hexdigest(), signed, shown_as)


def _attachment(file: _Examined, labels: dict[str, Any], *, is_masked: bool) -> Attachment:
    is_text = file.shown_as is Display.TEXT
    claimed = None if labels["media_type"] in _SIGNATURES else labels["media_type"]
    media_type = file.media_type or claimed or ("text/plain" if is_text else None)
    return Attachment(
        **labels | {"media_type": media_type or _UNKNOWN},
        size=len(file.content),
        sha256=file.sha256,
        shown_as=Display.DOWNLOAD if media_type in _MARKUP else file.shown_as,
        is_masked=is_masked,
    )


def _claimed_type(declared: str, name: str) -> str | None:
    declared = declared.partition(";")[0].strip().lower()
    if _MEDIA_TYPE.fullmatch(declared) and declared != _UNKNOWN:
        return declared
    guessed, compression = mimetypes.guess_type(f"/{name}")
    return None if compression else guessed


def _text_in(content: bytes) -> str | None:
    try:
        return None if b"\0" in content else content.decode()
    except UnicodeDecodeError:
        return None


def _bare_name(path: str) -> str:
    name = re.split(r"[/\\]", path)[-1].strip()
    if len(name) > _LONGEST_NAME:
        return f"{name[: _LONGEST_NAME - _KEPT_OF_THE_END - 1]}…{name[-_KEPT_OF_THE_END:]}"
    return name if name.strip(".") else "file"
