from django.apps import AppConfig


class IncomingConfig(AppConfig):
    name = "notifications.incoming"

    def ready(self) -> None:
        from feedback.domain.actors import SOURCE
        from feedback.log import registry
        from notifications.incoming import receipts
        from notifications.incoming.sources import entries, queries

        entries.register()
        registry.add_actor_kind(SOURCE, queries.source_names)
        registry.add_subscriber(receipts.keep)
