from django.apps import AppConfig


class ProvenanceConfig(AppConfig):
    name = "feedback.provenance"

    def ready(self) -> None:
        from feedback.provenance import erasing, queries, retention
        from feedback.records import threads
        from feedback.records.erasure import hooks
        from feedback.work import outbox

        hooks.add_eraser(erasing.erase_provenance)
        hooks.add_erasure_counter(erasing.count_provenance)
        threads.add_run_locator(queries.places_of)
        threads.add_run_finder(queries.run_ids_on)
        outbox.add_job_kind(retention.RETENTION_JOB, retention.keep_to_policy)
