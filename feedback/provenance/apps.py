from django.apps import AppConfig


class ProvenanceConfig(AppConfig):
    name = "feedback.provenance"
