"""The OpenAPI document's schemas, as a client's generator needs them."""

import json
import re
from typing import Any

type Schema = dict[str, Any]

PROBLEM = {"$ref": "#/components/schemas/Problem"}
_REFERENCE = re.compile(r'(?<="#/components/schemas/)\w+')
#: Classes whose names say too little outside their own modules. What is sent is a `Draft`.
_PUBLIC_NAMES = {
    "Policy": "QueueDraft",
    "NamedPolicy": "Queue",
    "QueueRule": "QueueRuleDraft",
    "AutoRule": "AutoRuleDraft",
    "SignalRule": "SignalRuleDraft",
    "VersionedRule": "SignalRule",
    "SignalAction": "SignalActionDraft",
    "NamedAction": "SignalAction",
    "ArtifactType": "ArtifactTypeDraft",
    "EndpointDraft": "WebhookDraft",
    "ShownEndpoint": "Webhook",
    "Rotation": "WebhookRotation",
}


def for_other_languages(document: Schema) -> Schema:
    """The document with public names, and without the schemas that nothing refers to."""
    renamed = _REFERENCE.sub(lambda name: _public(name[0]), json.dumps(document))
    document = dict(json.loads(renamed))
    named = {_public(name): each for name, each in document["components"]["schemas"].items()}
    operations = [each for path in document["paths"].values() for each in path.values()]
    sent = _reached([[each.get("requestBody"), each["parameters"]] for each in operations], named)
    received = _reached([each["responses"] for each in operations], named)
    for name in received:
        _loosen(named[name])
    for name in received - sent - {"Problem"}:
        _require_what_always_comes(named[name])
    document["components"]["schemas"] = {
        name: _titled(name, named[name]) for name in sorted(sent | received)
    }
    return document


def _public(name: str) -> str:
    if page := re.fullmatch(r"Page_(\w+)_", name):
        return f"{_public(page[1])}Page"
    return _PUBLIC_NAMES.get(name) or re.sub(r"^(Shown|Named)", "", name)


def _reached(start: Any, named: dict[str, Schema]) -> set[str]:
    found, unread = set[str](), [start]
    while unread:
        new = set(_REFERENCE.findall(json.dumps(unread.pop()))) - found
        found |= new
        unread += [named[name] for name in new]
    return found


def _loosen(reply: Schema) -> None:
    """A client that refused unknown fields would break at the desk's next upgrade."""
    if reply.get("additionalProperties") is False:
        del reply["additionalProperties"]


def _require_what_always_comes(reply: Schema) -> None:
    """That is every field, but for a batch's item, which has either a result or a problem."""
    fields = reply.get("properties", {})
    if {"type": "object", "additionalProperties": True} in fields.get("error", {}).get("anyOf", ()):
        fields["error"] = PROBLEM
    elif fields:
        reply["required"] = list(fields)


def _titled(name: str, schema: Schema) -> Schema:
    """Generators make a type for each title, and pydantic gives one to every field."""
    for field in schema.get("properties", {}).values():
        field.pop("title", None)
    return schema | {"title": name}
