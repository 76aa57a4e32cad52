"""The OpenAPI document's operations: who may call each, and how it can fail."""

from typing import Any

from ninja import NinjaAPI
from ninja.openapi.schema import OpenAPISchema
from ninja.operation import Operation

from feedback.access.api import KeyAuth
from feedback.client import errors
from feedback.domain.actors import ROLE_PERMISSIONS, SCOPES, Permission
from feedback.site.api import problems, schemas
from feedback.site.api.etags import document_etags

DESCRIPTION = """\
Agents file requests and feedback, people decide, and the answers go back to the agents.

- Send `Authorization: Bearer SECRET`. `feedback-desk createkey --name NAME` prints a key. Another \
project's object is a 404.
- Bodies are JSON. Unknown fields and query parameters are refused. Replies may gain fields, and \
open sets may gain values: ignore those that you do not know.
- Times are RFC 3339, and come back in UTC. Durations are in seconds, short of `latency_ms`.
- A list is `{"items": [...], "next_cursor": ...}`. Send that as `cursor` until it is `null`.
- `PUT` creates or replaces, and answers 200 with the object. `DELETE` answers 204. Send an \
object's `ETag` as `If-Match`, and either answers 412 if the object has changed since.
- Every error is an RFC 9457 problem document, told apart by its `type`. After a 429 or a 503, \
wait `Retry-After` seconds. A write that is sent again with its `idempotency_key` is stored once.
- `wait` holds a call until there is news or the time is up, and then answers 200 either way.
- Every reply has an `X-Request-Id`, which is also in the desk's log lines. You may send your own.
"""
#: In the order in which a newcomer needs them.
TAGS = {
    "Requests": "Questions for people, and their decisions.",
    "Feedback": "Events, and their lifecycle.",
    "Resuming": "Reporting a thread's pauses, and taking answers back to them.",
    "Log": "Every change, in order.",
    "Policy": "Queues, and the rules that pick one or decide a request.",
    "Learning": "Signals, their rules, and what is learned from them.",
    "Provenance": "What langgraph-xai recorded of a run.",
    "Routes": "Which handlers new events go to.",
    "Notifications": "Channels, and sends that failed.",
    "Webhooks": "Addresses that the desk tells of entries.",
    "Capture adapters": "Signals from other systems' webhooks, and from buttons in a page.",
    "LangGraph Servers": "Servers whose interrupted threads the desk finds and resumes.",
    "Erasure": "Erasing content, on request or by age.",
    "Keys": "What a key may know of itself.",
}
_RETRY_AFTER = {"description": "Seconds to wait.", "schema": {"type": "integer"}}


class Document(OpenAPISchema):
    def __init__(self, api: NinjaAPI, path_prefix: str) -> None:
        super().__init__(api, path_prefix)
        self["tags"] = [{"name": name, "description": text} for name, text in TAGS.items()]
        self.update(schemas.for_other_languages(dict(self)))

    def methods(self, operations: list[Operation]) -> dict[str, Any]:
        methods = super().methods(operations)
        if "put" in methods:
            for method, details in methods.items():
                document_etags(method.upper(), details)
                if method != "get":
                    details["responses"][412] = self._problem(errors.PreconditionFailed.title)
        return methods

    def operation_details(self, operation: Operation) -> dict[str, Any]:
        details = super().operation_details(operation)
        details["summary"] = details["operationId"].replace("_", " ").capitalize()
        keys = (auth for auth in operation.auth_callbacks if isinstance(auth, KeyAuth))
        paragraphs = (details.get("description"), *map(_callers, keys))
        details["description"] = "\n\n".join(filter(None, paragraphs))
        for kind in _refusals(operation):
            details["responses"][kind.status] = self._problem(kind.title)
            if issubclass(kind, errors.Unavailable):
                details["responses"][kind.status]["headers"] = {"Retry-After": _RETRY_AFTER}
        details["responses"]["default"] = self._problem("Any other problem")
        return details

    def add_schema_definitions(self, definitions: dict[str, Any]) -> None:
        """Ninja would let one class silently stand for another of the same name."""
        for name, new in definitions.items():
            known = self.schemas.get(name, new)
            if known.get("properties", {}).keys() != new.get("properties", {}).keys():
                raise TypeError(f"Two types of the API are named {name}.")
        super().add_schema_definitions(definitions)

    def _problem(self, description: str) -> dict[str, Any]:
        if "Problem" not in self.schemas:
            self._create_ref_schema(problems.Problem)
        content = {problems.CONTENT_TYPE: {"schema": schemas.PROBLEM}}
        return {"description": description, "content": content}


def _callers(auth: KeyAuth) -> str:
    implying = [Permission.READ_ALL] if Permission.READ in auth.any_of else []
    scopes = [f"`{scope}`" for scope in SCOPES if scope in {*auth.any_of, *implying}]
    roles = [f"`{role}`" for role, may in ROLE_PERMISSIONS.items() if may & set(auth.any_of)]
    callers = {"a key with the scope": scopes, "a token with the role": roles}
    ways = (f"{caller} {' or '.join(names)}" for caller, names in callers.items() if names)
    return f"Needs {', or '.join(ways)}."


def _refusals(operation: Operation) -> list[type[errors.DeskError]]:
    sources = {model.__ninja_param_source__ for model in operation.models}
    writes = operation.methods != ["GET"]
    applies: dict[type[errors.DeskError], bool] = {
        errors.Malformed: "body" in sources,
        errors.Unauthorized: True,
        errors.Forbidden: bool(operation.auth_callbacks),
        errors.NotFound: "path" in sources and operation.methods != ["PUT"],
        errors.Conflict: writes,
        errors.TooLarge: writes,
        errors.Invalid: True,
        errors.RateLimited: True,
        errors.Unavailable: True,
    }
    return [kind for kind, does in applies.items() if does]
