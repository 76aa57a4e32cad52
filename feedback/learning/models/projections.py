"""What is derived from signals. None of it is logged: `rebuild` makes it again."""

from uuid import UUID

from django.db import models

from feedback.learning.models.signals import Signal
from feedback.log.fields import DocumentField, new_id
from feedback.log.models import Project
from feedback.log.statements import ID, prepared


class Generation(models.Model):
    """Which of a project's tallies and examples are read. There is no row until a rebuild."""

    project = models.OneToOneField(Project, models.PROTECT, primary_key=True)
    shown = models.PositiveIntegerField(default=0)
    building = models.PositiveIntegerField(null=True)
    #: The generation that is being built holds the signals up to here.
    position = models.BigIntegerField(default=0)

    @classmethod
    def of(cls, project_id: UUID) -> "Generation":
        return next(iter(_generation_of(project_id)), None) or cls(project_id=project_id)


@prepared(ID)
def _generation_of(project_id: UUID) -> models.QuerySet[Generation]:
    return Generation.objects.filter(project=project_id)


class Tally(models.Model):
    """How many counted signals of one producer and task type have something in common."""

    class Measure(models.TextChoices):
        """Each says what `name` and `detail` hold."""

        PEOPLE = "people", "an action, and its explicitness and polarity"
        AUTOMATIC = "automatic", "the same, of auto rules"
        LABEL = "label", "an edit label"
        LATENCY = "latency", "the start of a bar of the histogram"
        # These have no day.
        KIND = "kind", "an action, and an artifact type"
        PHRASE = "phrase", "a removed phrase"
        WATCHED = "watched", "a removed phrase of the watch list"

    #: A digest of all but `count`, which together are too long for an index.
    id = models.UUIDField(primary_key=True)
    project = models.ForeignKey(Project, models.PROTECT, db_index=False)
    generation = models.PositiveIntegerField()
    # These three decide who may read it, as an event's do.
    owner = models.CharField(max_length=64)
    graph_id = models.TextField(null=True)
    queue_id = models.UUIDField(null=True)
    measure = models.CharField(max_length=16)
    producer = models.TextField()
    task_type = models.TextField()
    day = models.DateField(null=True)
    name = models.TextField()
    detail = models.TextField()
    count = models.BigIntegerField()

    class Meta:
        indexes = (
            models.Index(
                fields=("project", "generation", "measure", "producer", "task_type"),
                name="tally_task",
            ),
        )
        verbose_name_plural = "tallies"


class Example(models.Model):
    """An artifact's newest whitelisting. All are kept, so that a retraction uncovers the 51st."""

    #: A digest of the generation, the task and the artifact.
    id = models.UUIDField(primary_key=True)
    project = models.ForeignKey(Project, models.PROTECT, db_index=False)
    generation = models.PositiveIntegerField()
    producer = models.TextField()
    task_type = models.TextField()
    signal = models.ForeignKey(
        Signal, models.DO_NOTHING, related_name="+", db_index=False, db_constraint=False
    )
    occurred_at = models.DateTimeField()
    position = models.BigIntegerField()

    class Meta:
        indexes = (
            models.Index(
                fields=("project", "generation", "producer", "task_type", "occurred_at"),
                name="example_task",
            ),
            models.Index(fields=("project", "generation", "occurred_at"), name="example_time"),
        )


class Checkpoint(models.Model):
    """How far one of the operator's own projections has come in a project."""

    id = models.UUIDField(primary_key=True, default=new_id)
    project = models.ForeignKey(Project, models.PROTECT, db_index=False)
    name = models.TextField()
    #: The generation that is being folded into. It is shown once it has caught up.
    generation = models.PositiveIntegerField(default=0)
    position = models.BigIntegerField(default=0)
    shown = models.PositiveIntegerField(null=True)
    error = models.TextField(null=True)

    class Meta:
        constraints = (models.UniqueConstraint("project", "name", name="checkpoint_name"),)


class State(models.Model):
    id = models.UUIDField(primary_key=True, default=new_id)
    checkpoint = models.ForeignKey(Checkpoint, models.CASCADE, db_index=False)
    generation = models.PositiveIntegerField()
    key = models.TextField()
    state = DocumentField()

    class Meta:
        constraints = (
            models.UniqueConstraint("checkpoint", "generation", "key", name="state_key"),
        )
