"""Making the tables, and all that is derived from them, what the log says."""

from django.db import IntegrityError, connection

from feedback.client.errors import Conflict
from feedback.domain.actors import Actor
from feedback.log import registry
from feedback.log.models import Project
from feedback.log.queries import stories
from feedback.log.replay import Ledger, write_over_tables
from feedback.log.transactions import snapshot
from feedback.log.verify import Difference, differences, verify_chain
from feedback.log.writing import writing


def rebuild(project: Project) -> list[Difference]:
    """What had to be mended. A broken chain is no ground to build on, and raises `Tampered`."""
    with snapshot():
        verify_chain(project)
        found = list(differences(project))
    if found:
        _mend(project, found)
    for rebuilder in registry.rebuilders:
        rebuilder(project.id)
    return found


def _mend(project: Project, found: list[Difference]) -> None:
    """In one transaction, as rows refer to each other. Stories are read again: they may go on."""
    try:
        with writing(Actor.operator(project.id)) as log:
            for stray in (each for each in found if each.about is None):
                stray.model._base_manager.filter(pk=stray.pk)._raw_delete(connection.alias)
            for about in {each.about for each in found if each.about is not None}:
                write_over_tables(Ledger.of(stories([about])))
            log.append("project.rebuilt", about=project.id, facts={"rows": len(found)})
    except IntegrityError as error:
        raise Conflict(
            f"{project}: the log alone cannot mend these tables ({error}). Restore a backup."
        ) from error
