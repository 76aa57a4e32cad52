"""The worker's part: a dry run or the import itself, carried on from wherever the last try got."""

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

MOST_BAD_ROWS_LISTED = 200
_ROWS_PREVIEWED = 5
# Past this a try's error is unlikely to be a passing one, and somebody is watching the page.
_MOST_TRIES = 6


class _NotOurs(Exception):
    """The upload was discarded, or another worker has taken the job over."""


def work(job: Job) -> None:
    still_leased = Job.objects.filter(pk=job.pk, lease_token=job.lease_token)
    ours = Upload.objects.filter(Exists(still_leased), pk=job.about, job_id=job.id)
    try:
        if upload := ours.filter(state__in=Upload.BUSY).first():
            _Run(upload, ours).to_its_end()
    except _NotOurs:
        return
    except UnreadableFile as error:
        _ask(ours, error) if error.option else _fail(job, ours, redact(error.detail))
    except Forbidden:
        _fail(job, ours, "Whoever started it is no longer an admin of this project.")
    except sealing.Unreadable:
        _fail(job, ours, "The desk's secret key has changed since. Upload the file again.")
    except Exception as error:
        if job.tries < _MOST_TRIES:
            raise
        _fail(job, ours, storable_cause(error))


def _ask(ours: QuerySet[Upload], doubt: UnreadableFile) -> None:
    cause = redact(doubt.detail)
    offer = {"offer": redact(doubt.offer)} if doubt.offer else {}
    with atomic_write():
        ours.update(state=Upload.State.ASKING, cause=cause, asks_for=doubt.option, **offer)


def _fail(job: Job, ours: QuerySet[Upload], cause: str) -> None:
    with writing(Actor.system(job.project_id)):
        end_uploads(
            ours.filter(state=Upload.State.CHECKING), Upload.State.FAILED, cause=cause, tally={}
        )
        end_uploads(ours, Upload.State.FAILED, cause=cause)


class _Run:
    def __init__(self, upload: Upload, ours: QuerySet[Upload]) -> None:
        self._upload, self._ours = upload, ours
        self._tally = RowCounts(**upload.tally)
        self._is_dry = upload.state == Upload.State.CHECKING

    def to_its_end(self) -> None:
        actor = self._actor()
        survey = FileSurvey(file_of(self._upload), ImportOptions.from_input(self._upload.options))
        self._save(description=survey.description, rows=survey.rows, offer=redact(survey.offer))
        import_rows(survey, self._note, dry_run=self._is_dry, skip=self._tally.rows, actor=actor)
        # With nothing to add and nothing to mend, there is nothing to confirm.
        if self._is_dry and (self._tally.added or self._tally.bad):
            self._save(state=Upload.State.CHECKED)
            return
        with writing(actor):
            end_uploads(self._ours, Upload.State.IMPORTED)

    def _actor(self) -> Actor:
        member = Member.objects.filter(pk=self._upload.member_id, is_active=True).first()
        if member is None:
            raise Forbidden("This needs an admin.")
        return member.as_actor(Via.IMPORT)

    def _note(self, outcomes: Sequence[RowResult]) -> None:
        """In the chunk's own transaction, so that the counts are exact after any crash."""
        upload = self._upload
        self._tally.count(outcomes)
        for row in outcomes:
            if isinstance(row, BadRow) and len(upload.bad_rows) < MOST_BAD_ROWS_LISTED:
                upload.bad_rows.append({"place": str(row.place), "cause": row.cause})
            elif (
                isinstance(row, PreparedRow)
                and self._is_dry
                and len(upload.preview) < _ROWS_PREVIEWED
            ):
                upload.preview.append(_glimpse(row))
        self._save(tally=asdict(self._tally), bad_rows=upload.bad_rows, preview=upload.preview)

    def _save(self, **changes: Any) -> None:
        with atomic_write():
            if not self._ours.update(updated_at=timezone.now(), **changes):
                raise _NotOurs


def _glimpse(row: PreparedRow) -> dict[str, Any]:
    event = row.preview()
    payload = plain_text(json.dumps(event["payload"], ensure_ascii=False), longest=300)
    shown = {name: event.get(name) for name in ("source", "category")}
    if at := row.captured.event.occurred_at:
        # The month in words, so that a date that was read the wrong way round shows.
        shown["occurred_at"] = f"{at.day} {at:%b %Y, %H:%M} UTC"
    target = "{type} {id}".format_map(event["target"])
    return shown | {"place": str(row.place), "target": target, "payload": payload}
