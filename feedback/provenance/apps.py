from django.apps import AppConfig


class ProvenanceConfig(AppConfig):
    name = "feedback.provenance"

    def ready(self) -> None:
        from feedback.log import registry
        from feedback.provenance import erasing, queries, retention
        from feedback.work import outbox

        registry.add_eraser(erasing.erase_provenance)
        registry.add_erasure_counter(erasing.count_provenance)
        registry.add_run_locator(queries.places_of)
        registry.add_run_finder(queries.run_ids_on)
        outbox.add_job_kind(retention.RETENTION_JOB, retention.keep_to_policy)
