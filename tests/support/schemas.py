"""Run as a program: writes the JSON Schemas in docs/schemas from the pydantic types."""

import json

from feedback.client import FeedbackEvent, LogEntry
from tests.support.processes import ROOT

FOLDER = ROOT / "docs/schemas"
FILES = {
    FeedbackEvent: FOLDER / "feedback-event.schema.json",
    LogEntry: FOLDER / "log-entry.schema.json",
}


def schema_of(model):
    """It allows further fields, so that the desk can be upgraded before its readers."""
    schema = model.model_json_schema()
    for part in (schema, *schema.get("$defs", {}).values()):
        del part["additionalProperties"]
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


if __name__ == "__main__":
    for model, path in FILES.items():
        path.write_text(json.dumps(schema_of(model), indent=2) + "\n")
