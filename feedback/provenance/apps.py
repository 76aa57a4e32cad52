from django.apps import AppConfig


class ProvenanceConfig(AppConfig):
    name = "feedback.provenance"

    def ready(self) -> None:
        from feedback.provenance import erasure, queries
        from feedback.records import threads
        from feedback.records.erasure import hooks
        from feedback.work import outbox

        hooks.add_eraser(erasure.erase_provenance)
        hooks.add_erasure_counter(erasure.count_provenance)
        threads.add_run_locator(queries.places_of)
        threads.add_run_finder(queries.run_ids_on)
        outbox.add_job_kind(erasure.RETENTION_JOB, erasure.enforce_retention)
