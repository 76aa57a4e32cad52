"""A request's files, as pages, chat and mail describe them."""

from dataclasses import dataclass
from urllib.parse import urlsplit

from django.db.models import BinaryField
from django.db.models.functions import Substr
from django.template.defaultfilters import filesizeformat
from django.urls import reverse

from feedback.client.wire.attachments import MAX_ATTACHMENTS, Attachment, Display, Omission
from feedback.client.wire.requests import Link
from reviews.models import Request

# A request's text files share this much of a page. Each excerpt links to its whole file.
_EXCERPT_BYTES = 16 * 1024
_WHY_LEFT_OUT = {
    Omission.TOO_LARGE: "it is larger than the desk takes",
    Omission.TOO_MANY: f"a request keeps {MAX_ATTACHMENTS} files at most",
    Omission.NO_ROOM: "the files together are larger than the desk takes",
    Omission.REFUSED: "the desk, or a proxy before it, refused a call of that size",
    Omission.UNREADABLE: "the agent could not read it",
    Omission.NOT_FETCHED: "the agent gave only its address, and the desk fetches nothing",
}
_ORIGINS = {
    "user": "from the user’s message",  # noqa: RUF001
    "assistant": "from the assistant’s message",  # noqa: RUF001
    "tool": "from a tool’s result",  # noqa: RUF001
}


@dataclass(frozen=True)
class ShownFile:
    file: Attachment
    href: str
    #: The first bytes, if the file is a text.
    start: bytes | None = None

    @property
    def excerpt(self) -> str:
        # The cut may halve the last character.
        return (self.start or b"").decode("utf-8-sig", errors="ignore")

    @property
    def particulars(self) -> list[str]:
        file = self.file
        origin = file.role and _ORIGINS.get(file.role, "from a message")
        return [each for each in (file.media_type, _size_of(file), origin) if each]

    @property
    def is_cut(self) -> bool:
        return self.start is not None and len(self.start) < (self.file.size or 0)

    @property
    def why_left_out(self) -> str | None:
        return _WHY_LEFT_OUT[self.file.left_out] if self.file.left_out else None

    @property
    def host(self) -> str | None:
        """The host of the file's URL, if a browser can follow that URL."""
        try:
            return urlsplit(Link(url=self.file.url or "").url.replace("\\", "/")).hostname
        except ValueError:
            return None


@dataclass(frozen=True)
class ShownFiles:
    images: list[ShownFile]
    others: list[ShownFile]


def attachments_of(request: Request) -> ShownFiles:
    files = [Attachment.from_reply(each) for each in request.attachments]
    texts = [file.sha256 for file in files if file.shown_as is Display.TEXT]
    start = Substr("content", 1, _EXCERPT_BYTES // (len(texts) or 1), output_field=BinaryField())
    starts = dict(request.files.filter(sha256__in=texts).values_list("sha256", start))
    shown = [
        ShownFile(
            file,
            reverse("attachment", args=(request.id, index)),
            starts.get(str(file.sha256)) if file.shown_as is Display.TEXT else None,
        )
        for index, file in enumerate(files)
    ]
    return ShownFiles(
        [each for each in shown if each.file.shown_as is Display.IMAGE],
        [each for each in shown if each.file.shown_as is not Display.IMAGE],
    )


def names_and_notes(request: Request) -> list[tuple[str, str]]:
    """For chat and mail, which only name the files. No note holds text from the agent."""
    files = map(Attachment.from_reply, request.attachments)
    return [(file.name, "left out" if file.left_out else str(_size_of(file))) for file in files]


def _size_of(file: Attachment) -> str | None:
    return None if file.size is None else filesizeformat(file.size).replace("\xa0", " ")
