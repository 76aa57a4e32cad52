from typing import Any
from uuid import UUID, uuid5

from django.db import models

from feedback.client.wire.events import (
    ExecutionContext,
    ExecutionIds,
    FeedbackCategory,
    FeedbackEvent,
    FeedbackProvenanceReference,
    FeedbackSource,
    FeedbackStatus,
    FeedbackTarget,
    FeedbackTargetType,
)
from feedback.db.fields import DocumentField, new_id
from feedback.log.models import Project

EXECUTION_IDS = tuple(ExecutionIds.model_fields)


def _lookup_index(column: str) -> models.Index:
    return models.Index(
        fields=("project", column, "position"),
        condition=models.Q(**{f"{column}__isnull": False}),
        name=f"event_{column}",
    )


#: The built-in values of the columns that also take a user's own names.
BUILT_IN_NAMES = {
    "category": [name.value for name in FeedbackCategory],
    "source": [name.value for name in FeedbackSource],
}


def _custom_names_index(column: str) -> models.Index:
    """The index is partial, so an event with a built-in name adds nothing to it."""
    return models.Index(
        fields=("project", column),
        condition=~models.Q((f"{column}__in", BUILT_IN_NAMES[column])),
        name=f"event_custom_{column}",
    )


class Event(models.Model):
    """One piece of feedback. Apart from erasure, only its status, resolution and time change."""

    id = models.UUIDField(primary_key=True, default=new_id)
    project = models.ForeignKey(Project, models.PROTECT, db_index=False)
    #: The position of its `feedback.received` entry.
    position = models.BigIntegerField()
    status = models.CharField(max_length=16, default=FeedbackStatus.RECEIVED.value)
    resolution = DocumentField(default=None)
    #: The status of a request's event follows the request, and nothing else may change it.
    is_request = models.BooleanField(default=False)
    #: The id of the actor that the event belongs to.
    owner = models.CharField(max_length=64)
    #: The current queue of the event's request. With `owner`, it decides who may read the event.
    queue_id = models.UUIDField(null=True)

    source = models.TextField()
    category = models.TextField()
    target_type = models.TextField()
    target_id = models.TextField()
    target_metadata = DocumentField(default=dict)
    payload = DocumentField(default=dict)
    metadata = DocumentField(default=dict)
    feedback_type = models.TextField(null=True)
    subject_id = models.TextField(null=True)
    correlation_id = models.TextField()
    provenance = DocumentField(default=None)
    #: The run that `provenance` names, copied here so that it can be indexed.
    cited_run_id = models.TextField(null=True)

    idempotency_key = models.TextField(null=True)
    #: A hash of the body before redaction, which tells a repeat from a reused key.
    body_digest = models.CharField(max_length=64, null=True)

    application_id = models.TextField(null=True)
    tenant_id = models.TextField(null=True)
    graph_id = models.TextField(null=True)
    thread_id = models.TextField(null=True)
    run_id = models.TextField(null=True)
    checkpoint_id = models.TextField(null=True)
    node_id = models.TextField(null=True)
    task_id = models.TextField(null=True)
    message_id = models.TextField(null=True)
    tool_call_id = models.TextField(null=True)
    generation_id = models.TextField(null=True)
    interrupt_id = models.TextField(null=True)
    #: None where the event has no execution context at all.
    context_metadata = DocumentField(default=None)

    occurred_at = models.DateTimeField()
    created_at = models.DateTimeField()
    updated_at = models.DateTimeField()
    erased_at = models.DateTimeField(null=True)

    class Meta:
        constraints = (
            models.UniqueConstraint("project", "position", name="event_position"),
            models.UniqueConstraint(
                fields=("project", "idempotency_key"),
                condition=models.Q(idempotency_key__isnull=False),
                name="event_idempotency_key",
            ),
        )
        indexes = (
            models.Index(fields=("project", "status", "position"), name="event_status"),
            models.Index(fields=("project", "target_id", "position"), name="event_target"),
            # For `on_thread`. PostgreSQL ignores the index above if most events share one target.
            models.Index(
                fields=("project", "target_id"),
                condition=models.Q(target_type="run", thread_id=None),
                name="event_only_on_run",
            ),
            models.Index(
                fields=("project", "correlation_id", "position"), name="event_correlation"
            ),
            models.Index(
                fields=("project", "status", "updated_at"),
                condition=models.Q(erased_at=None),
                name="event_retained",
            ),
            *map(_lookup_index, ("thread_id", "run_id", "cited_run_id", "subject_id")),
            *map(_custom_names_index, BUILT_IN_NAMES),
        )

    @staticmethod
    def columns_from(submission: dict[str, Any]) -> dict[str, Any]:
        """The columns that hold a submission, given in its JSON form."""
        columns = dict(submission)
        target, context = columns.pop("target"), columns.pop("execution_context", None)
        columns |= {f"target_{name}": value for name, value in target.items()}
        columns["cited_run_id"] = (columns.get("provenance") or {}).get("run_id")
        if context is not None:
            columns |= {name: context.get(name) for name in EXECUTION_IDS}
            columns["context_metadata"] = context.get("metadata", {})
        return columns

    @property
    def runs(self) -> list[str]:
        """The ids that may name the event's run, the most reliable first."""
        target = self.target_id if self.target_type == FeedbackTargetType.RUN else None
        return list(dict.fromkeys(filter(None, (self.cited_run_id, self.run_id, target))))

    @property
    def execution_context(self) -> ExecutionContext | None:
        if self.context_metadata is None:
            return None
        ids = {name: getattr(self, name) for name in EXECUTION_IDS}
        return ExecutionContext.model_construct(metadata=self.context_metadata, **ids)

    def as_wire(self) -> FeedbackEvent:
        target = FeedbackTarget.model_construct(
            type=FeedbackTargetType(self.target_type),
            id=self.target_id,
            metadata=self.target_metadata,
        )
        return FeedbackEvent.model_construct(
            feedback_id=self.id,
            source=FeedbackSource(self.source),
            category=FeedbackCategory(self.category),
            target=target,
            payload=self.payload,
            metadata=self.metadata,
            feedback_type=self.feedback_type,
            idempotency_key=self.idempotency_key,
            subject_id=self.subject_id,
            execution_context=self.execution_context,
            correlation_id=self.correlation_id,
            provenance=self.provenance and FeedbackProvenanceReference.from_reply(self.provenance),
            status=FeedbackStatus(self.status),
            resolution=self.resolution,
            occurred_at=self.occurred_at,
            created_at=self.created_at,
            updated_at=self.updated_at,
            erased_at=self.erased_at,
        )


class Retention(models.Model):
    """How long a project's feedback stays open, and how long it is kept. Both are in seconds."""

    id = models.UUIDField(primary_key=True)
    project = models.ForeignKey(Project, models.PROTECT)
    expire_after = models.FloatField(null=True)
    erase_after = models.FloatField(null=True)

    @staticmethod
    def id_for(project_id: UUID) -> UUID:
        return uuid5(project_id, "retention")


class Salt(models.Model):
    """The key for digests that must survive a new secret key. No page or reply shows it."""

    project = models.OneToOneField(Project, models.PROTECT, primary_key=True)
    value = models.CharField(max_length=64)


class Tombstone(models.Model):
    """Records that something was erased. It holds no name, and is found only by one."""

    #: A salted digest of the kind and the name of what was erased.
    id = models.UUIDField(primary_key=True)
    project = models.ForeignKey(Project, models.PROTECT)
    #: The time of the latest erasure, if there were several.
    erased_at = models.DateTimeField()
    #: For an idempotency key, the event that had it.
    event_id = models.UUIDField(null=True)


class SubjectLink(models.Model):
    """Records that a thread or a run belongs to a subject, in case no event shows it."""

    #: A digest of the project and the three names.
    id = models.UUIDField(primary_key=True)
    project = models.ForeignKey(Project, models.PROTECT, db_index=False)
    subject_id = models.TextField()
    thread_id = models.TextField(null=True)
    run_id = models.TextField(null=True)
    seen_at = models.DateTimeField()

    class Meta:
        indexes = tuple(
            models.Index(fields=("project", column), name=f"link_{column}")
            for column in ("subject_id", "thread_id", "run_id", "seen_at")
        )
