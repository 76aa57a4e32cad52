"""Schemathesis, from the document that the desk serves, finds no 500."""

import os
import re
from contextlib import suppress
from itertools import product

import pytest
import requests
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis.errors import Unsatisfiable
from schemathesis import GenerationMode

from feedback.client.documents import walk
from tests.support.desk import Desk
from tests.support.samples import event

pytestmark = pytest.mark.timeout(1800)

#: For each operation and kind of input (well formed or not).
EXAMPLES = int(os.environ.get("EXAMPLES", 3))
#: They would have the desk look up, and then call, whatever address was generated.
CONTACTING = {"PUT /api/v1/webhooks/{name}", "PUT /api/v1/servers/{name}"}
_NAMES_AN_ADDRESS = re.compile("url|uri|host|address|endpoint")


@pytest.fixture(scope="module")
def desk(template, tmp_path_factory):
    """With no mail server, Slack or webhook, so there is nothing that it could contact."""
    with Desk(template, tmp_path_factory.mktemp("fuzzed"), FEEDBACK_MAX_WAIT_SECONDS=1) as made:
        yield made.serve()


def sharpened(document):
    """The simplest text is empty, and the desk would refuse it before it got far."""
    for _, part in list(walk(document)):
        if isinstance(part, dict) and part.get("type") == "string" and "format" not in part:
            part.setdefault("minLength", 1)
            if "examples" in part:
                part["enum"] = part["examples"]
    return document


def takes_an_address(operation):
    """So that a new route of that kind stops this test, before anything is sent to it."""
    body = operation.definition.raw.get("requestBody", {}).get("content", {})
    names = re.findall(r"#/components/schemas/(\w+)", str(body))
    schemas = operation.schema.raw_schema["components"]["schemas"]
    fields = [field for name in names for field in schemas[name].get("properties", {})]
    return any(map(_NAMES_AN_ADDRESS.search, fields))


@pytest.fixture(scope="module")
def operations(desk):
    schema = schemathesis.openapi.from_dict(sharpened(desk.agent.ok("GET", "/openapi.json")))
    schema.config.update(base_url=desk.url)
    schema.config.generation.update(with_security_parameters=False)
    found = {result.ok().label: result.ok() for result in schema.get_all_operations()}
    assert {label for label, each in found.items() if takes_an_address(each)} == CONTACTING
    return [operation for label, operation in found.items() if label not in CONTACTING]


def generated(operation):
    cases = []
    seeded = settings(
        max_examples=EXAMPLES, phases=[Phase.generate], suppress_health_check=list(HealthCheck)
    )

    def collect(mode):
        strategy = operation.as_strategy(generation_mode=mode)
        seeded(given(case=strategy)(lambda case: cases.append(case)))()

    collect(GenerationMode.POSITIVE)
    with suppress(Unsatisfiable):  # An operation that takes nothing cannot be called wrongly.
        collect(GenerationMode.NEGATIVE)
    return cases


def aim(cases, desk):
    """Generated ids name nothing, and would never get past a 404. A few are left so."""
    if wanted := {"request_id", "feedback_id"} & set(cases[0].path_parameters):
        request = desk.agent.file({"amount": 1})
        real = {"request_id": request["id"], **desk.agent.ok("POST", "/feedback", event())}
        for case in (case for number, case in enumerate(cases) if number % 4 != 3):
            case.path_parameters |= {name: real[name] for name in wanted}
            if isinstance(case.body, dict) and "digest" in case.body:
                case.body["digest"] = request["digest"]


def test_no_generated_call_fails_the_desk_for_an_agent_or_an_admin(desk, operations):
    statuses, failures = {desk.agent: set(), desk.admin: set()}, []
    with requests.Session() as session:
        for cases in map(generated, operations):
            aim(cases, desk)
            for caller, case in product(statuses, cases):
                key = {"Authorization": caller.headers["Authorization"]}
                reply = case.call(headers=key, session=session, allow_redirects=False)
                statuses[caller].add(reply.status_code)
                if reply.status_code >= 500:
                    failures.append((reply.request.method, reply.request.url, reply.request.body))

    assert failures == []
    for caller, seen in statuses.items():
        assert seen >= {200, 201, 404, 422}
        assert caller.get("/feedback").status_code == 200
    desk.assert_log_verifies()
