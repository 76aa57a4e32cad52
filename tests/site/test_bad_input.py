"""Bad input gets a problem document that names the field, and stores nothing."""

import json
import random
from uuid import uuid4

import pytest
from django.conf import settings
from jsonschema import Draft202012Validator

from feedback.client.documents import dotted, walk
from feedback.client.wire.events import ExecutionIds
from feedback.domain.actors import SCOPES
from tests.support.problems import faulty_fields, log_length, problem
from tests.support.routes import all_routes
from tests.support.samples import event, nested
from tests.support.wire import reply_to, started_call

pytestmark = pytest.mark.lengthy

CONTEXT = {"thread_id": "t", "metadata": {"a": 1}}
DRAFT = {
    "title": "t",
    "prompt": {"a": 1},
    "response_schema": {"title": "s"},
    "options": [1],
    "answers": {"approve": 1, "reject": 2},
    "queue": "q",
    "priority": "low",
    "requested_by": "r",
    "expires_in": 60,
    "subject_id": "s",
    "links": [{"url": "https://example.com", "label": "l"}],
    "execution_context": CONTEXT,
    "metadata": {"a": 1},
}
PAUSE = {"title": "t", "prompt": 1, "interrupt_id": "i", "fingerprint": "f"}
THREAD = {"graph": "g", "thread_id": "t"}
CONDITION = {"path": "args.a", "operator": "in", "value": [1]}
POLICY = ("/queue", "/auto-rules")
#: A well-formed body for each route that takes one, with every kind of field in it.
BODIES = {
    "/feedback": event(
        payload={"a": 1},
        feedback_type="f",
        occurred_at="2026-01-01T00:00:00Z",
        idempotency_key="k",
        execution_context=CONTEXT,
    ),
    "/feedback/{id}/reject": {"resolution": {"a": 1}, "reason": "r"},
    "/requests": DRAFT,
    "/requests/{id}/decisions": {
        "digest": "d",
        "actions": [{"decision": "edit", "value": {"a": 1}, "comment": "c"}],
        "note": "n",
    },
    "/requests/{id}/cancel": {"reason": "r"},
    "/queues/{id}": {"approvals_required": 1, "reviewers": ["a@example.com"], "expires_in": 60},
    "/queue-rules/{id}": {"conditions": [CONDITION], "queue": "default", "order": 1},
    "/auto-rules/{id}": {"conditions": [CONDITION], "decision": "reject", "sample_one_in": 2},
    "/decisions": {"items": [{"request_id": str(uuid4()), "digest": "d"}], "decision": "reject"},
    "/threads/lease": THREAD | {"holder": "h", "carried": {"a": 1}},
    "/threads/report": THREAD | {"token": 1, "pauses": [PAUSE], "problem": "p", "answered": ["i"]},
    "/deliveries/claim": {"graph": "g", "resumer": "r", "accepts_versions": ["v"], "wait": 0},
    "/calls": {
        "title": "t",
        "prompt": {"type": "desk_approval", "action": "a", "args": {"b": "[masked]"}},
        "execution_context": {"graph_id": "g"},
        "args_schema": {"$defs": {"a": {}}, "$ref": "#/$defs/a"},
        "masked": [["b"]],
        "fingerprint": "f",
        "key": "k",
        "collect_within": 60,
        "holder": "h",
    },
    "/calls/{id}/withdraw": {"holder": "h", "reason": "r"},
    "/calls/report": {"holder": "h", "status": "error", "result": {"a": 1}, "detail": "d"},
    "/deliveries/{id}/renew": {"token": 1},
    "/deliveries/{id}/finish": {"token": 1, "state": "failed", "cause": "c", "result": {"a": 1}},
}
#: JSON text that is wrong wherever it stands.
NEVER_VALID = [r'"\ud800"', r'{"\udfff": 1}', "NaN", "-Infinity", "1e999", json.dumps(nested(70))]
#: JSON text that is right in some places and wrong in others.
ODD = [r'"\u0000"', "null", "true", "-1", "9" * 400, '""', "[[]]", "{}"]
NOT_BODIES = {
    b"{": 400,
    b"\xff\xfe\x00": 400,
    b"title=t&prompt=1": 400,
    b'{"a": %s}' % (b"9" * 5000): 400,
    b"[]": 422,
    b'"text"': 422,
    b"0": 422,
    b'{"unknown": 1}': 422,
    rb'{"\ud800\u0000": 1}': 422,
    b"[" * 100_000 + b"]" * 100_000: 422,
}


def send(api, route, text):
    method = "PUT" if route.startswith(POLICY) else "POST"
    return api.request(method, route.format(id=uuid4()), content=text)


def caller_for(project, route):
    return project.admin if route.startswith(POLICY) else project.key(SCOPES)


def with_each_value_replaced(body, text):
    for path, _ in list(walk(body))[1:]:
        changed = parent = json.loads(json.dumps(body))
        for step in path[:-1]:
            parent = parent[step]
        parent[path[-1]] = "HERE"
        yield dotted(*path), json.dumps(changed).replace('"HERE"', text)


def overlaps(field, place):
    return f"{place}.".startswith(f"{field}.") or field.startswith(f"{place}.")


@pytest.mark.parametrize("route", BODIES)
def test_a_value_that_json_cannot_carry_is_refused_by_name_in_every_field(project, route):
    api = caller_for(project, route)
    length = log_length(project)
    for text in NEVER_VALID:
        for place, body in with_each_value_replaced(BODIES[route], text):
            fields = faulty_fields(send(api, route, body))
            assert all(overlaps(field, place) for field in fields), (place, text)
    assert log_length(project) == length


@pytest.mark.parametrize("route", BODIES)
def test_an_odd_value_in_any_field_is_taken_or_refused_but_never_fails(project, route):
    api = caller_for(project, route)
    for text in ODD:
        for place, body in with_each_value_replaced(BODIES[route], text):
            assert send(api, route, body).status_code < 500, (place, text)
    assert [api.get(path).status_code for path in ("/feedback", "/requests")] == [200, 200]


@pytest.mark.parametrize("route", [*BODIES, "/feedback/batch"])
def test_a_body_that_is_not_a_known_object_is_refused(project, route):
    api = caller_for(project, route)
    length = log_length(project)
    for body, status in NOT_BODIES.items():
        assert ":" in problem(send(api, route, body), status)["detail"]
    assert log_length(project) == length


@pytest.mark.parametrize("route", ["/feedback", "/feedback/batch", "/requests", "/queues/{id}"])
def test_an_empty_body_is_refused_where_one_is_needed(project, route):
    assert faulty_fields(send(project.admin, route, b"")) == ["body"]


def test_bad_items_of_a_batch_are_refused_one_by_one(project):
    items = [
        *(body for text in NEVER_VALID for _, body in with_each_value_replaced(event(), text)),
        json.dumps(event() | {"\ud800": 1}),
        json.dumps(event()),
    ]
    reply = send(project.agent, "/feedback/batch", f'{{"items": [{",".join(items)}]}}').json()
    *bad, good = reply["items"]
    assert {item["error"]["status"] for item in bad} == {422}
    assert "feedback_id" in good


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"title": "a\0"}, "title"),
        ({"title": " "}, "title"),
        ({"title": "x" * 1001}, "title"),
        ({"queue": "x" * 256}, "queue"),
        ({"priority": "whenever"}, "priority"),
        ({"expires_in": 0}, "expires_in"),
        ({"expires_in": 1e300}, "expires_in"),
        ({"options": []}, "options"),
        ({"prompt": nested(65)}, "prompt"),
        ({"links": ["javascript:alert(1)"]}, "links.0.url"),
        ({"links": ["http://["]}, "links.0.url"),
        ({"answers": {"approve": 1}}, "answers.reject"),
        ({"answers": {"approve": "go", "reject": "go"}}, "answers"),
        (
            {"answers": {"approve": "go", "reject": None}, "response_schema": {"type": "string"}},
            "answers.reject",
        ),
        ({"response_schema": {"type": "thing"}}, "response_schema.type"),
        ({"response_schema": {"pattern": "("}}, "response_schema.pattern"),
        ({"response_schema": {"pattern": "a{99999999999999999999}"}}, "response_schema"),
        ({"response_schema": {"$ref": "#/nowhere"}}, "response_schema.$ref"),
        ({"response_schema": {"$ref": "http://127.0.0.1:9/s.json"}}, "response_schema.$ref"),
        ({"response_schema": {"not": {"$ref": "other.json"}}}, "response_schema.not.$ref"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_request_that_breaks_a_rule_is_refused_by_name(project, fields, field):
    agent = project.agent
    length = log_length(project)
    response = agent.post("/requests", json={"title": "t", "prompt": 1} | fields)
    assert (faulty_fields(response), log_length(project)) == ([field], length)


@pytest.mark.parametrize(
    "schema",
    [
        nested(63, "not"),
        {"$id": "http://[", "$ref": "#"},
        {"$schema": "http://[", "type": "string"},
        {"$schema": "http://json-schema.org/draft-04/schema#", "id": "x", "$id": 5, "$ref": 5},
        {"$ref": "#/title", "title": "no schema"},
    ],
    ids=lambda schema: str(schema)[:30],
)
def test_a_strange_schema_fails_neither_filing_nor_deciding(project, schema):
    text = json.dumps({"title": "t", "prompt": 1, "response_schema": schema}).replace("1}", "{}}")
    filed = send(project.agent, "/requests", text)
    assert filed.status_code in {201, 422}
    for request in project.agent.requests():
        assert project.reviewer.try_to_decide(request, "respond", value=1).status_code in {200, 422}


@pytest.mark.parametrize(
    ("policy", "field"),
    [
        ({"approvals_required": 0}, "approvals_required"),
        ({"approvals_required": True}, "approvals_required"),
        ({"exclude_requester": "no"}, "exclude_requester"),
        ({"reviewers": ["kim"]}, "reviewers"),
        ({"approvals_required": 2, "reviewers": ["a@example.com", "A@example.com"]}, "body"),
    ],
)
def test_a_policy_that_cannot_work_is_refused(project, policy, field):
    assert faulty_fields(project.admin.put("/queues/q", json=policy)) == [field]


@pytest.mark.parametrize("name", ["%00", "%20", "x" * 256], ids=["nul", "blank", "long"])
def test_a_queue_needs_a_proper_name(project, name):
    assert faulty_fields(project.admin.put(f"/queues/{name}", json={})) == ["name"]


@pytest.mark.parametrize(
    "query",
    [
        *("/feedback?cursor=abc", "/feedback?cursor=-1", f"/feedback?cursor={'9' * 30}"),
        *("/feedback?limit=0", "/feedback?limit=x", "/feedback?order=up", "/feedback?stauts=x"),
        *("/feedback?status=lost", "/feedback?text=%00", "/feedback?source="),
        "/feedback?occurred_before=2026",
        *("/feedback?created_after=2026-01-01T00:00:00", "/requests?state=lost"),
        *("/feedback?created_after=0001-01-01T00:00:00%2B05:00", "/requests?thread_id=%00"),
        *("/requests/{id}?wait=nan", "/requests/{id}?wait=-1", "/requests/{id}?until=never"),
    ],
)
def test_a_bad_parameter_is_refused_by_name(project, query):
    (field,) = faulty_fields(project.agent.get(query.format(id=uuid4())))
    assert field.split(".")[0] == query.partition("?")[2].partition("=")[0]


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/feedback?" + "a&" * (settings.DATA_UPLOAD_MAX_NUMBER_FIELDS + 1), 400),
        ("/%ff", 404),
        ("/feedback?%ff=%ff", 422),
    ],
    ids=["flood", "path", "parameter"],
)
def test_an_address_that_no_client_would_build_is_refused(served, path, status):
    with started_call(served, "GET", path) as call:
        assert reply_to(call)[1]["status"] == status


def test_what_is_no_id_or_route_is_not_found(project):
    for method, path in all_routes():
        if "{id}" in path and method != "PUT":
            problem(project.admin.request(method, path.format(id="not-a-uuid%00")), 404)
    for path in ("/", "/nothing"):
        problem(project.agent.get(path), 404)


def test_a_problem_with_further_members_fits_the_published_schema(project):
    published = project.agent.ok("GET", "/openapi.json")
    request = project.reviewer.decide(project.agent.file())
    refusal = problem(project.admin.try_to_decide(request), 409)
    assert Draft202012Validator(published["components"]["schemas"]["Problem"]).is_valid(refusal)


def test_a_wrong_method_is_told_the_right_ones(project):
    response = project.agent.delete("/feedback")
    problem(response, 405)
    assert set(response.headers["Allow"].split(", ")) == {"GET", "POST"}


@pytest.mark.parametrize(
    "content_type",
    ["text/plain; charset=hex", "multipart/form-data", "application/json; a*=nothing''%41"],
)
def test_a_body_is_read_as_json_whatever_it_is_called(project, content_type):
    headers = {"Content-Type": content_type}
    assert project.admin.put("/queues/q", content="{}", headers=headers).status_code == 200
    assert project.admin.get("/feedback?source=%41", headers=headers).status_code == 200


def test_the_longest_identifiers_fit_every_index(project):
    scatter = random.Random(0)
    longest = "".join(chr(scatter.randrange(0x20000, 0x2A000)) for _ in range(255))
    common = {
        "subject_id": longest,
        "execution_context": dict.fromkeys(ExecutionIds.model_fields, longest),
    }
    body = event(target={"type": longest, "id": longest}, idempotency_key=longest, **common)
    assert project.agent.ok("POST", "/feedback", body)["correlation_id"] == longest
    assert project.agent.file(queue=longest, **common)["queue"] == longest
    project.agent.ok("POST", "/deliveries/claim", {"graph": longest, "resumer": longest[::-1]})
    too_long = project.agent.post("/feedback", json=body | {"idempotency_key": longest + "x"})
    assert faulty_fields(too_long) == ["idempotency_key"]


def test_a_refusal_does_not_quote_a_long_input_back(project):
    response = project.agent.post("/feedback", json=event() | {"x" * 100_000: 1})
    assert len(str(problem(response, 422))) < 2000
