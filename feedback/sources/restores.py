"""After a restore: ending again the sources and secrets that the replaced database had ended."""

from collections.abc import Iterator

from feedback.log.restores import Replaced, take_rotation
from feedback.sources.actions import remove_source
from feedback.sources.models import Source


def reapply_to_sources(replaced: Replaced) -> Iterator[str]:
    sources = Source.objects.stored().filter(project=replaced.project_id)
    for source, _ in replaced.changed(sources, "source.removed"):
        remove_source(source.name, actor=replaced.actor)
        yield f"Removed the source {source.name!r}."
    for source, later in replaced.changed(sources, "source.rotated"):
        if take_rotation(replaced, "source.rotated", source, later):
            yield f"Gave the source {source.name!r} its latest secrets."
