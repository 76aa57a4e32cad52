"""The working state of imports. These rows are not in the log, though the imported events are."""

from uuid import UUID, uuid5

from django.db import models

from feedback.access.models import Member
from feedback.db.fields import DocumentField, new_id
from feedback.log.models import Project


class Upload(models.Model):
    class State(models.TextChoices):
        CHECKING = "checking"
        #: The file is ambiguous, and an option must say how to read it.
        ASKING = "asking"
        CHECKED = "checked"
        IMPORTING = "importing"
        IMPORTED = "imported"
        FAILED = "failed"
        DISCARDED = "discarded"

    BUSY = (State.CHECKING, State.IMPORTING)
    OPEN = (*BUSY, State.ASKING, State.CHECKED)

    id = models.UUIDField(primary_key=True, default=new_id)
    project = models.ForeignKey(Project, models.PROTECT)
    #: The admin who started or confirmed the import.
    member = models.ForeignKey(Member, models.DO_NOTHING, db_constraint=False, related_name="+")
    name = models.TextField()
    size = models.PositiveBigIntegerField()
    options = DocumentField(default=dict)
    state = models.CharField(max_length=16, choices=State, default=State.CHECKING)
    #: The only job that may work on it.
    job_id = models.UUIDField(null=True)

    description = models.TextField(default="")
    #: Why it needs an option, or why it ended early.
    cause = models.TextField(default="")
    asks_for = models.TextField(default="")
    #: The sheets, columns and mapping to choose from. Deleted with the file.
    offer = DocumentField(default=dict)
    rows = models.PositiveIntegerField(null=True)
    #: A `RowCounts`, as a dict.
    tally = DocumentField(default=dict)
    #: The first bad rows, redacted.
    bad_rows = DocumentField(default=list)
    #: Redacted, and deleted with the file.
    preview = DocumentField(default=list)

    created_at = models.DateTimeField(auto_now_add=True)
    updated_at = models.DateTimeField()

    @property
    def is_busy(self) -> bool:
        return self.state in self.BUSY

    @property
    def is_open(self) -> bool:
        return self.state in self.OPEN

    @property
    def rows_done(self) -> int:
        return sum(self.tally.values())


class Piece(models.Model):
    """Part of an upload's file. It is not yet redacted, so it is encrypted."""

    id = models.UUIDField(primary_key=True, default=new_id)
    upload = models.ForeignKey(Upload, models.CASCADE, related_name="pieces")
    number = models.PositiveIntegerField()
    sealed = models.TextField()


class ErasedRow(models.Model):
    """Marks an imported event that was erased, so that its row is not imported again."""

    #: A digest of the project and the key.
    id = models.UUIDField(primary_key=True)

    @staticmethod
    def id_for(project_id: UUID, key: str) -> UUID:
        return uuid5(project_id, key)
