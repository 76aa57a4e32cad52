from django.apps import AppConfig


class RecordsConfig(AppConfig):
    name = "feedback.records"

    def ready(self) -> None:
        from feedback.db import sqlite
        from feedback.log import registry
        from feedback.records import corpus, entries
        from feedback.records.following.news import announce_entries
        from feedback.search import index

        entries.register()
        index.add_corpus(corpus.EVENTS)
        sqlite.expect_many(self.get_model("Event"))
        registry.add_subscriber(announce_entries)
