from django.apps import AppConfig


class LearningConfig(AppConfig):
    name = "feedback.learning"
