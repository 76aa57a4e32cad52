"""Recounting a project's stored signals, for `rebuild` and after an upgrade.

Each step takes the lock for one item at a time, and is safe to repeat.
"""

from collections import defaultdict
from itertools import batched, pairwise
from uuid import UUID

from django.db.models import Count, F, Max, Min, Q

from feedback.client.wire.events import FeedbackStatus
from feedback.domain import lifecycle
from feedback.domain.actors import Actor
from feedback.domain.signals import SCOPE_FIELDS
from feedback.learning.actions import signals
from feedback.learning.actions.patterns import Episodes, episode_of
from feedback.learning.models import Generation, Pattern, Signal
from feedback.learning.projections import built_in, failures
from feedback.learning.windows import Rules, counted_by
from feedback.log.replay import story
from feedback.log.writing import writing
from feedback.work.models import Job

UPGRADE_JOB = "learning.upgrade"


def upgrade(job: Job) -> None:
    """Bring what release 0.1 stored up to date. The migration has started the next generation."""
    project_id = job.project_id
    while built_in.continue_rebuild(project_id):
        pass
    built_in.drop_stale(Generation.of(project_id))
    failures.rebuild(project_id)
    _chain_corrections(project_id)
    recount_episodes(project_id)
    _close_retracted(project_id)


def is_upgrading(project_id: UUID) -> bool:
    jobs = Job.objects.filter(about=project_id, kind=UPGRADE_JOB)
    return jobs.filter(state=Job.State.PENDING).exists()


def recount_episodes(project_id: UUID) -> None:
    followed = Q(cooled_at=None) | Q(episode__isnull=False)
    for pk in list(
        Pattern.objects.filter(followed, project=project_id).values_list("pk", flat=True)
    ):
        with writing(Actor.system(project_id)) as log:
            pattern = Pattern.objects.filter(followed, pk=pk).first()
            if pattern and (scope := Rules(project_id).scope_behind(pattern)):
                episode = episode_of(pattern, scope)
                Episodes(log, scope).recount(episode.first_at, episode.last_at)
    for rule_id in Rules(project_id).stored:
        _find_missed(project_id, rule_id)


def _find_missed(project_id: UUID, rule_id: str) -> None:
    """Finds missed episodes among the signals captured under the rule's current version."""
    rules = Rules(project_id)
    if (stored := rules.stored.get(rule_id)) is None:
        return
    rule, since = rules.terms[rule_id], Q(position__gt=story(stored.id)[-1].position)
    scopes = (
        Signal.objects.filter(counted_by(rule), project=project_id)
        .values_list(*SCOPE_FIELDS[rule.scope])
        .annotate(start=Min("occurred_at", filter=since), end=Max("occurred_at", filter=since))
        .alias(count=Count("pk"))
        .filter(count__gte=rule.threshold, start__isnull=False)
    )
    for *names, start, end in list(scopes):
        with writing(Actor.system(project_id)) as log:
            rules = Rules(project_id)
            if rule_id not in rules.stored or rules.stored[rule_id].version != stored.version:
                return
            scope = rules.scope(rule_id, dict(zip(SCOPE_FIELDS[rule.scope], names, strict=True)))
            Episodes(log, scope).recount(start, end)


def _chain_corrections(project_id: UUID) -> None:
    """If two corrections of one signal both count, the later one retracts the earlier."""
    corrections = Signal.objects.filter(project=project_id, correction_of__isnull=False)
    first_of: dict[UUID | None, UUID | None] = {}
    chains = defaultdict(list)
    for pk, earlier, retracted_by in corrections.order_by("position").values_list(
        "pk", "correction_of", "retracted_by"
    ):
        first_of[pk] = first_of.get(earlier, earlier)
        chains[first_of[pk]].append((pk, retracted_by))
    for chain in chains.values():
        for (pk, retracted_by), (later, _) in pairwise(chain):
            if retracted_by is None:
                _supersede(project_id, pk, by=later)


def _supersede(project_id: UUID, signal_id: UUID, *, by: UUID) -> None:
    with writing(Actor.system(project_id)) as log:
        if signal := Signal.objects.filter(pk=signal_id, retracted_by=None).first():
            rules = Rules(project_id)
            retracted = signals.supersede(log, signal, by=by, generation=rules.generation)
            signals.leave_episodes(log, retracted, rules)


def _close_retracted(project_id: UUID) -> None:
    still_open = Signal.objects.filter(
        project=project_id,
        retracted_by__isnull=False,
        event=F("pk"),
        event__status__in=[*filter(lifecycle.is_open, FeedbackStatus)],
    )
    for some in batched(list(still_open.values_list("pk", flat=True)), 25):
        with writing(Actor.system(project_id)) as log:
            for signal in Signal.objects.filter(pk__in=some).select_related("event"):
                signals.close_retracted(log, signal.event)
