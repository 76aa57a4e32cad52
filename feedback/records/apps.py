from django.apps import AppConfig


class RecordsConfig(AppConfig):
    name = "feedback.records"

    def ready(self) -> None:
        from feedback.db import sqlite
        from feedback.records import entries, queries
        from feedback.records.erasure import retention
        from feedback.search import index
        from feedback.work import outbox

        entries.register()
        outbox.add_job_kind(retention.RETENTION_JOB, retention.enforce_retention)
        index.add_corpus(queries.EVENTS)
        sqlite.expect_many(self.get_model("Event"))
