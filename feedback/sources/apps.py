from django.apps import AppConfig


class SourcesConfig(AppConfig):
    name = "feedback.sources"
    label = "incoming"  # Its tables and migrations are stored under this name.

    def ready(self) -> None:
        from feedback.access.queries import add_actor_kind
        from feedback.domain.actors import SOURCE
        from feedback.sources import entries, queries

        entries.register()
        add_actor_kind(SOURCE, queries.source_names)
