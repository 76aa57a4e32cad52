"""The job that checks or imports an upload. Each try carries on from where the last one stopped."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from django.db.models import Exists, QuerySet
from django.utils import timezone

from feedback.access.models import Member
from feedback.client.documents import plain_text
from feedback.client.errors import Forbidden
from feedback.db.transactions import atomic_write
from feedback.domain.actors import Actor, Via
from feedback.extensions.redaction import redact, storable_cause
from feedback.log.writing import writing
from feedback.outbound import sealing
from feedback.transfer.importer.actions import RowCounts, RowResult, import_rows
from feedback.transfer.importer.preparation import PreparedRow
from feedback.transfer.importer.survey import FileSurvey
from feedback.transfer.models import Upload
from feedback.transfer.readers.rows import BadRow, ImportOptions, UnreadableFile
from feedback.transfer.uploads import end_uploads, file_of
from feedback.work.models import Job

_MOST_BAD_ROWS_LISTED = 200
_ROWS_PREVIEWED = 5
# After this many tries an error is unlikely to go away, and somebody is watching the page.
_MOST_TRIES = 6


class _UploadLost(Exception):
    """The upload was discarded, or another worker has taken the job over."""


def work(job: Job) -> None:
    still_leased = Job.objects.filter(pk=job.pk, lease_token=job.lease_token)
    owned = Upload.objects.filter(Exists(still_leased), pk=job.about, job_id=job.id)
    try:
        if upload := owned.filter(state__in=Upload.BUSY).first():
            _UploadJob(upload, owned).run()
    except _UploadLost:
        return
    except UnreadableFile as error:
        _ask(owned, error) if error.option else _fail(job, owned, redact(error.detail))
    except Forbidden:
        _fail(job, owned, "Whoever started it is no longer an admin of this project.")
    except sealing.Unreadable:
        _fail(job, owned, "The desk's secret key has changed since. Upload the file again.")
    except Exception as error:
        if job.tries < _MOST_TRIES:
            raise
        _fail(job, owned, storable_cause(error))


def _ask(owned: QuerySet[Upload], error: UnreadableFile) -> None:
    cause = redact(error.detail)
    offer = {"offer": redact(error.offer)} if error.offer else {}
    with atomic_write():
        owned.update(state=Upload.State.ASKING, cause=cause, asks_for=error.option, **offer)


def _fail(job: Job, owned: QuerySet[Upload], cause: str) -> None:
    with writing(Actor.system(job.project_id)):
        end_uploads(
            owned.filter(state=Upload.State.CHECKING), Upload.State.FAILED, cause=cause, tally={}
        )
        end_uploads(owned, Upload.State.FAILED, cause=cause)


class _UploadJob:
    def __init__(self, upload: Upload, owned: QuerySet[Upload]) -> None:
        self._upload, self._owned = upload, owned
        self._counts = RowCounts(**upload.tally)
        self._is_dry = upload.state == Upload.State.CHECKING

    def run(self) -> None:
        actor = self._actor()
        survey = FileSurvey(file_of(self._upload), ImportOptions.from_input(self._upload.options))
        self._save(description=survey.description, rows=survey.rows, offer=redact(survey.offer))
        import_rows(
            survey, self._record_chunk, dry_run=self._is_dry, skip=self._counts.rows, actor=actor
        )
        # With nothing to add and nothing to mend, there is nothing to confirm.
        if self._is_dry and (self._counts.added or self._counts.bad):
            self._save(state=Upload.State.CHECKED)
            return
        with writing(actor):
            end_uploads(self._owned, Upload.State.IMPORTED)

    def _actor(self) -> Actor:
        member = Member.objects.filter(pk=self._upload.member_id, is_active=True).first()
        if member is None:
            raise Forbidden("This needs an admin.")
        return member.as_actor(Via.IMPORT)

    def _record_chunk(self, results: Sequence[RowResult]) -> None:
        """Runs in the chunk's own transaction, so that the counts are exact after any crash."""
        upload = self._upload
        self._counts.count(results)
        for row in results:
            if isinstance(row, BadRow) and len(upload.bad_rows) < _MOST_BAD_ROWS_LISTED:
                upload.bad_rows.append({"place": str(row.place), "cause": row.cause})
            elif (
                isinstance(row, PreparedRow)
                and self._is_dry
                and len(upload.preview) < _ROWS_PREVIEWED
            ):
                upload.preview.append(_preview_row(row))
        self._save(tally=asdict(self._counts), bad_rows=upload.bad_rows, preview=upload.preview)

    def _save(self, **changes: Any) -> None:
        with atomic_write():
            if not self._owned.update(updated_at=timezone.now(), **changes):
                raise _UploadLost


def _preview_row(row: PreparedRow) -> dict[str, Any]:
    event = row.preview()
    payload = plain_text(json.dumps(event["payload"], ensure_ascii=False), longest=300)
    shown = {name: event.get(name) for name in ("source", "category")}
    if at := row.captured.event.occurred_at:
        # The month is in words, so that it shows if the day and the month were swapped.
        shown["occurred_at"] = f"{at.day} {at:%b %Y, %H:%M} UTC"
    target = "{type} {id}".format_map(event["target"])
    return shown | {"place": str(row.place), "target": target, "payload": payload}
