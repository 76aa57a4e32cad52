import pytest
from django.db import connection

from tests.support.problems import faulty_fields, log_length, problem
from tests.support.samples import approval, event, tool_call

pytestmark = pytest.mark.storage

TOKEN = "sk-" + "q7Zx" * 8
PASSPHRASE = "purple monkey dishwasher"


def whole_database():
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(f"SELECT * FROM {table}")
            yield from map(str, cursor.fetchall())


def test_a_secret_is_nowhere_in_the_database(project):
    agent, hidden, said = project.agent, {"password": PASSPHRASE}, f"It used {TOKEN}"
    common = {"metadata": hidden, "execution_context": {"metadata": hidden}}
    target = {"type": "run", "id": "r", "metadata": hidden}
    body = event(payload=hidden | {"said": said}, target=target, idempotency_key="k", **common)
    feedback_id = agent.ok("POST", "/feedback", body)["feedback_id"]
    agent.ok("POST", "/feedback/batch", {"items": [event(payload=hidden)]})
    agent.ok("POST", f"/feedback/{feedback_id}/reject", {"resolution": hidden, "reason": said})
    links = [{"url": f"https://example.com/?key={TOKEN}", "label": said}]
    request = agent.file(tool_call(hidden | {"n": 1}), title=said, links=links, **common)
    project.reviewer.decide(request, "edit", value=request["prompt"]["args"] | {"n": 2}, note=said)
    schema = {"description": said, "properties": {"password": {"default": PASSPHRASE}}}
    form = agent.file(response_schema=schema)
    agent.ok("POST", f"/requests/{form['id']}/cancel", {"reason": said})

    stored = "\n".join(whole_database())
    assert "It used [masked]" in stored
    for secret in (TOKEN, "dishwasher", agent.secret, project.reviewer.secret):
        assert secret not in stored


def test_a_redacted_schema_accepts_the_same_answers(project):
    properties = {"password": {"type": "string", "minLength": 3}, "title": {"default": "Mr"}}
    schema = {"properties": properties, "required": ["password"]}
    request = project.agent.file(response_schema=schema)
    assert request["response_schema"] == schema
    typed = {"password": "as typed"}
    assert project.reviewer.decide(request, "respond", value=typed)["answer"] == typed


def test_a_link_that_redaction_spoils_can_still_be_read(project):
    project.agent.file(links=["https://kim:hunter2@example.com/order"])
    (request,) = project.agent.requests()
    assert request["links"][0]["url"] == "https://kim:[masked]@example.com/order"


@pytest.mark.parametrize(
    "fields", [{"options": [TOKEN]}, {"answers": {"approve": TOKEN, "reject": None}}]
)
def test_a_value_that_would_be_delivered_masked_is_refused(project, fields):
    response = project.agent.post("/requests", json={"title": "t", "prompt": 1, **fields})
    assert faulty_fields(response) == list(fields)


@pytest.mark.parametrize("policy", ["raises", "forgets_to_return", "returns_a_set"])
def test_a_policy_that_fails_stores_nothing_and_tells_nothing(project, settings, caplog, policy):
    agent, hidden = project.agent, {"said": PASSPHRASE}
    feedback_id = agent.ok("POST", "/feedback", event())["feedback_id"]
    length = log_length(project)
    settings.REDACTION_POLICY = f"tests.support.policies.{policy}"
    for path, body in [
        ("/feedback", event(payload=hidden)),
        (f"/feedback/{feedback_id}/reject", {"resolution": hidden}),
        ("/requests", {"title": "t", "prompt": hidden}),
    ]:
        assert PASSPHRASE not in str(problem(agent.post(path, json=body), 503))
    (outcome,) = agent.ok("POST", "/feedback/batch", {"items": [event(payload=hidden)]})["items"]
    assert outcome["error"]["status"] == 503
    assert log_length(project) == length
    assert PASSPHRASE not in caplog.text


@pytest.mark.parametrize("policy", ["drops_the_prompt", "hides_the_word_refund"])
def test_a_question_that_a_policy_leaves_unanswerable_is_refused(project, settings, policy):
    agent = project.agent
    settings.REDACTION_POLICY = f"tests.support.policies.{policy}"
    response = agent.post("/requests", json={"title": "t", "prompt": approval()})
    assert faulty_fields(response) == ["prompt"]
