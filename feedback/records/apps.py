from django.apps import AppConfig


class RecordsConfig(AppConfig):
    name = "feedback.records"

    def ready(self) -> None:
        from feedback.db import sqlite
        from feedback.records import corpus, entries
        from feedback.search import index

        entries.register()
        index.add_corpus(corpus.EVENTS)
        sqlite.expect_many(self.get_model("Event"))
