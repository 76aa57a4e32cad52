from django.urls import include, path

from feedback.learning.console.views import definitions, insights, lists, settings, signals
from feedback.learning.models import Definition

Kind = Definition.Kind

_settings = [
    path("", definitions.overview, name="learning"),
    path("rule/", definitions.new, {"kind": Kind.RULE}, name="new_signal_rule"),
    path("action/", definitions.new, {"kind": Kind.ACTION}, name="new_signal_action"),
    path("type/", definitions.new, {"kind": Kind.ARTIFACT_TYPE}, name="new_artifact_type"),
    path("<uuid:definition_id>/", definitions.edit, name="definition"),
    path("<uuid:definition_id>/remove/", definitions.remove, name="remove_definition"),
    path("unknown-types/", settings.unknown_types, name="unknown_types"),
    path("watch-list/", settings.watch_list, name="watch_list"),
    path("phrases/<slug:name>/", settings.phrase_list, name="phrase_list"),
]

urlpatterns = [
    path("insights/", insights.insights, name="insights"),
    path("insights/signals/", lists.signals, name="signals"),
    path("insights/failures/", lists.tool_failures, name="tool_failures"),
    path("insights/patterns/", lists.patterns, name="patterns"),
    path("signals/<uuid:signal_id>/retract/", signals.retract, name="retract_signal"),
    path("settings/learning/", include(_settings)),
]
