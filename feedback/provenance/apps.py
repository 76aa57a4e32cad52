from django.apps import AppConfig


class ProvenanceConfig(AppConfig):
    name = "feedback.provenance"

    def ready(self) -> None:
        from feedback.log import registry
        from feedback.provenance.erasing import erase_provenance

        registry.add_eraser(erase_provenance)
