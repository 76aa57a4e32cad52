from django.apps import AppConfig


class SourcesConfig(AppConfig):
    name = "feedback.sources"
    label = "incoming"  # Its tables and migrations are stored under this name.

    def ready(self) -> None:
        from feedback.domain.actors import SOURCE
        from feedback.log import registry
        from feedback.sources import entries, queries

        entries.register()
        registry.add_actor_kind(SOURCE, queries.source_names)
