"""Imports through the console. A worker checks the file, and stores it once an admin confirms.

The file is kept in the database, because a worker may share no disk with the console.
"""

import base64
import io
import zlib
from datetime import timedelta
from itertools import count
from typing import IO, Any, BinaryIO
from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone

from feedback.access.models import Member
from feedback.client.documents import plain_text
from feedback.client.errors import Conflict, Invalid, NotFound
from feedback.client.wire import limits
from feedback.domain.actors import Actor, Permission
from feedback.extensions.redaction import redact
from feedback.log.writing import Log, writing
from feedback.outbound.sealing import seal, unseal
from feedback.records.erasure.hooks import ErasureStep
from feedback.transfer.models import Piece, Upload
from feedback.transfer.readers.rows import ImportOptions
from feedback.work import outbox
from feedback.work.models import Job

_PIECE_BYTES = 1 << 20

WORK_JOB = "import.work"
# This job has its own lane, so that long imports never delay the deletion of a file.
TIDY_JOB = "uploads.tidy"
LARGEST_FILE = limits.MAX_BATCH_BYTES
_FILE_KEPT = timedelta(hours=1)
_REPORT_KEPT = timedelta(days=7)

_MOST_OPEN = 5


def find_upload(upload_id: UUID, *, actor: Actor) -> Upload:
    upload = uploads_for(actor).filter(pk=upload_id).first()
    if upload is None:
        raise NotFound("There is no such upload. Reports are kept for a week.")
    return upload


def uploads_for(actor: Actor) -> QuerySet[Upload]:
    actor.require(Permission.AUDIT)
    return Upload.objects.filter(project=actor.project_id).order_by("-id")


def start_upload(file: IO[bytes], *, name: str, size: int, member: Member, actor: Actor) -> Upload:
    """Keep a file, and have a worker check it. Nothing is imported until `confirm_upload`."""
    actor.require(Permission.MANAGE)
    if size > LARGEST_FILE:
        raise Invalid.field("file", "is too large to upload. Import it with the command")
    name = plain_text(redact(name), longest=200)
    upload = Upload(project_id=actor.project_id, member=member, name=name, size=size)
    pieces = _pieces_of(file, upload)
    with writing(actor) as log:
        if uploads_for(actor).filter(state__in=Upload.OPEN).count() >= _MOST_OPEN:
            raise Conflict(f"{_MOST_OPEN} uploads are open. Import or discard one of them first.")
        _hand_to_worker(log, upload, Upload.State.CHECKING)
        Piece.objects.bulk_create(pieces)
        outbox.enqueue(log, TIDY_JOB, about=upload.id, due_at=log.now + _FILE_KEPT)
    return upload


def check_again(upload_id: UUID, options: ImportOptions, *, actor: Actor) -> None:
    actor.require(Permission.MANAGE)
    with writing(actor) as log:
        upload = _in_state(upload_id, Upload.State.ASKING, Upload.State.CHECKED, actor=actor)
        upload.options, upload.preview = options.model_dump(exclude_none=True), []
        _hand_to_worker(log, upload, Upload.State.CHECKING)


def confirm_upload(upload_id: UUID, *, member: Member, actor: Actor) -> None:
    actor.require(Permission.MANAGE)
    with writing(actor) as log:
        upload = _in_state(upload_id, Upload.State.CHECKED, actor=actor)
        upload.member, upload.preview = member, []
        _hand_to_worker(log, upload, Upload.State.IMPORTING)


def discard_upload(upload_id: UUID, *, actor: Actor) -> None:
    """Rows that the import has already stored are kept."""
    actor.require(Permission.MANAGE)
    with writing(actor):
        _discard(uploads_for(actor).filter(pk=find_upload(upload_id, actor=actor).pk), "")


def _in_state(upload_id: UUID, *states: Upload.State, actor: Actor) -> Upload:
    upload = find_upload(upload_id, actor=actor)
    if upload.state not in states:
        raise Conflict("This upload has moved on since the page was loaded.")
    return upload


def _hand_to_worker(log: Log, upload: Upload, state: Upload.State) -> None:
    ordering_key = f"import.{upload.project_id}"
    upload.job_id = outbox.enqueue(log, WORK_JOB, about=upload.id, ordering_key=ordering_key).id
    upload.state, upload.updated_at = state, log.now
    upload.tally, upload.bad_rows, upload.cause, upload.asks_for = {}, [], "", ""
    upload.save()


def end_uploads(uploads: QuerySet[Upload], state: Upload.State, **changes: Any) -> None:
    """Close uploads, within a transaction. The file is deleted, and only the report stays."""
    ids = list(uploads.filter(state__in=Upload.OPEN).values_list("pk", flat=True))
    Upload.objects.filter(pk__in=ids).update(
        state=state, job_id=None, preview=[], offer={}, updated_at=timezone.now(), **changes
    )
    Piece.objects.filter(upload__in=ids).delete()


def _discard(uploads: QuerySet[Upload], cause: str) -> None:
    # Clear a dry run's counts, which would otherwise read as rows that were stored.
    end_uploads(
        uploads.exclude(state=Upload.State.IMPORTING), Upload.State.DISCARDED, cause=cause, tally={}
    )
    end_uploads(uploads, Upload.State.DISCARDED, cause=cause)


def discard_on_erasure(log: Log, step: ErasureStep) -> None:
    """Any file may hold what is being erased, and would bring it back."""
    if not step.by_age:
        uploads = Upload.objects.filter(project=log.actor.project_id)
        _discard(uploads, "Something in the project was erased, and the file may have held it.")
        uploads.exclude(bad_rows=[]).update(bad_rows=[])


def tidy(job: Job) -> None:
    """The job that deletes an idle upload's file, and later its report."""
    uploads = Upload.objects.filter(pk=job.about)
    with writing(Actor.system(job.project_id)) as log:
        _discard(uploads.filter(updated_at__lte=log.now - _FILE_KEPT), "It was left for an hour.")
        uploads.filter(updated_at__lte=log.now - _REPORT_KEPT).delete()
    if upload := uploads.first():
        due_at = upload.updated_at + (_FILE_KEPT if upload.is_open else _REPORT_KEPT)
        raise outbox.NextRound(max((due_at - timezone.now()).total_seconds(), 1))


def _pieces_of(file: IO[bytes], upload: Upload) -> list[Piece]:
    blocks = iter(lambda: file.read(_PIECE_BYTES), b"")
    packed = (base64.b64encode(zlib.compress(block, 1)).decode() for block in blocks)
    return [
        Piece(upload=upload, number=number, sealed=seal(text, meant_for=f"{upload.id}/{number}"))
        for number, text in zip(count(), packed)
    ]


def file_of(upload: Upload) -> BinaryIO:
    file = io.BytesIO()
    for number, sealed in upload.pieces.order_by("number").values_list("number", "sealed"):
        packed = unseal(sealed, meant_for=f"{upload.id}/{number}")
        file.write(zlib.decompress(base64.b64decode(packed)))
    return file
