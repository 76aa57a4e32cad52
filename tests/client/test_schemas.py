"""The published schemas, against the pydantic types and what a desk really sends."""

import json
import subprocess

import pytest
from google.protobuf import json_format, message_factory
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from jsonschema import Draft202012Validator

from feedback.client import (
    ExecutionContext,
    FeedbackEvent,
    FeedbackProvenanceReference,
    FeedbackTarget,
    LogEntry,
)
from feedback.client.wire.events import ExecutionIds
from tests.support.processes import PYTHON
from tests.support.samples import event
from tests.support.schemas import FILES, FOLDER, schema_of

MODELS = [FeedbackEvent, FeedbackTarget, ExecutionContext, FeedbackProvenanceReference, LogEntry]


@pytest.fixture(scope="module")
def messages(tmp_path_factory):
    out = tmp_path_factory.mktemp("proto") / "set.pb"
    flags = [f"-I{FOLDER}", "--include_imports", f"--descriptor_set_out={out}"]
    subprocess.run([PYTHON, "-m", "grpc_tools.protoc", *flags, "feedback.proto"], check=True)
    made = message_factory.GetMessages(FileDescriptorSet.FromString(out.read_bytes()).file)
    return {model: made[f"feedback_desk.v1.{model.__name__}"] for model in MODELS}


def declared(field):
    if field.message_type:
        return field.message_type.name
    kind = {field.TYPE_STRING: "string", field.TYPE_INT64: "integer"}[field.type]
    return (
        f"repeated {kind}"
        if field.is_repeated
        else f"optional {kind}"
        if field.has_presence
        else kind
    )


def expected(schema):
    if "anyOf" in schema:
        kind = expected(schema["anyOf"][0])
        return f"optional {kind}" if kind.islower() else kind
    if "$ref" in schema:
        return schema["$ref"].rpartition("/")[2]
    if "items" in schema:
        return f"repeated {expected(schema['items'])}"
    kind = "Timestamp" if schema.get("format") == "date-time" else schema.get("type", "Value")
    return "Struct" if kind == "object" else kind


@pytest.mark.parametrize("model", FILES)
def test_a_json_schema_is_that_of_its_type(model):
    published = json.loads(FILES[model].read_text())
    Draft202012Validator.check_schema(published)
    assert published == schema_of(model), "Run python -m tests.support.schemas"


@pytest.mark.parametrize("model", MODELS)
def test_a_message_has_the_fields_of_its_type(messages, model):
    assert {field.name: declared(field) for field in messages[model].DESCRIPTOR.fields} == {
        name: expected(schema) for name, schema in schema_of(model)["properties"].items()
    }


def test_what_the_desk_sends_fits_both_and_survives_protobuf(project, messages):
    full = event(
        payload={"stars": 4, "tags": ["a", None]},
        execution_context=dict.fromkeys(ExecutionIds.model_fields, "x"),
        provenance={"run_id": "r", "evidence_ids": ["e"], "summary": "Why"},
        idempotency_key="k",
    )
    feedback_id = project.agent.ok("POST", "/feedback", full)["feedback_id"]
    project.agent.ok("POST", f"/feedback/{feedback_id}/reject", {"resolution": {"why": "No"}})
    project.reviewer.decide(project.agent.file())

    for model, path in [(FeedbackEvent, "/feedback"), (LogEntry, "/log")]:
        validator = Draft202012Validator(json.loads(FILES[model].read_text()))
        items = project.admin.ok("GET", path)["items"]
        assert len(items) > 1
        for item in items:
            validator.validate(item)
            sent = json_format.ParseDict(item, messages[model]()).SerializeToString()
            received = messages[model].FromString(sent)
            back = json_format.MessageToDict(received, preserving_proto_field_name=True)
            assert model.from_reply(back) == model.from_reply(item)
        assert not validator.is_valid(items[0] | {"occurred_at": 1})
