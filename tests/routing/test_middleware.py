import uuid
from types import SimpleNamespace

import pytest
from django.test import Client

from feedback.client.wire.events import FeedbackSubmission
from feedback.contracts import Refusal
from feedback.domain.actors import Actor
from feedback.log.writing import writing
from feedback.records.actions import receive
from feedback.records.capture import capture
from feedback.routing.middleware import correlation_id
from tests.notifications.sends import work
from tests.routing.support import SECRET, fails, fetch, handles, handlings, route, submit
from tests.support.problems import log_length, problem
from tests.support.samples import event
from tests.support.stored import tables_holding

SHIPPED = "feedback.routing.middleware"


@pytest.fixture
def use(settings, path_to):
    def add(**methods):
        settings.DESK_MIDDLEWARE = [*settings.DESK_MIDDLEWARE, path_to(SimpleNamespace(**methods))]

    return add


def refuses(subject, context, proceed):
    if subject.source == "spam":
        raise Refusal("no spam")
    return proceed(subject)


def test_the_first_listed_is_outermost(project, use, add_handler):
    steps = []

    def layer(name):
        def around(subject, context, proceed):
            steps.append(f"{name} in")
            result = proceed(subject)
            steps.append(f"{name} out")
            return result

        return around

    for name in "ab":
        use(capture=layer(name), dispatch=layer(name))
    add_handler("mine", lambda f, c: steps.append("handler") or handles(f, c))
    route(project, "mine")
    submit(project)
    work(project)
    assert steps == ["a in", "b in", "b out", "a out", "a in", "b in", "handler", "b out", "a out"]


def test_what_it_adds_is_redacted_and_does_not_spoil_a_repeat(project, use):
    def enriches(submission, actor, proceed):
        submission.metadata |= {"call": uuid.uuid4(), "note": SECRET, "password": "hunter2-m7"}
        submission.idempotency_key = None
        proceed(submission)

    use(capture=enriches)
    first, again = (submit(project, idempotency_key="k") for _ in range(2))
    metadata = fetch(project, first)["metadata"]
    assert (first, metadata["note"], metadata["password"]) == (again, "[masked]", "[masked]")
    assert tables_holding(SECRET) | tables_holding("hunter2-m7") == set()


def test_a_refusal_loses_no_other_item_of_a_batch(project, use):
    use(capture=refuses)
    assert (
        "no spam"
        in problem(project.agent.post("/feedback", json=event(source="spam")), 422)["detail"]
    )
    batch = {"items": [event(source="spam"), event()]}
    refused, stored = project.agent.ok("POST", "/feedback/batch", batch)["items"]
    assert refused["error"]["status"] == 422
    assert fetch(project, stored["feedback_id"])["source"] == "human"


def quotes(submission, actor, proceed):
    raise ValueError(submission.payload["password"])


def fails_afterwards(submission, actor, proceed):
    proceed(submission)
    raise ValueError


@pytest.mark.parametrize(
    "faulty",
    [
        quotes,
        fails_afterwards,
        lambda submission, actor, proceed: None,
        lambda submission, actor, proceed: proceed(None),
        lambda s, actor, proceed: proceed(s.model_copy(update={"subject_id": "\0"})),
        lambda s, actor, proceed: proceed(s.model_copy(update={"payload": {"x": "x" * 2**22}})),
    ],
)
def test_faulty_middleware_stores_nothing_and_logs_no_secret(project, use, faulty, caplog):
    use(capture=faulty)
    agent = project.agent
    length = log_length(project)
    problem(agent.post("/feedback", json=event(payload={"password": "hunter2"})), 503)
    assert log_length(project) == length
    assert "Middleware failed" in caplog.text
    assert "hunter2" not in caplog.text


def test_it_cannot_change_what_a_reviewer_is_asked(project, use):
    def meddles(submission, actor, proceed):
        submission.payload["prompt"]["amount"], submission.metadata["region"] = 1, "eu"
        proceed(submission)

    use(capture=meddles)
    request = project.agent.file({"amount": 800})
    assert request["prompt"] == {"amount": 800}
    assert fetch(project, request["feedback_id"])["metadata"] == {"region": "eu"}


def test_it_never_runs_under_the_lock(project, use):
    use(capture=refuses)
    with writing(Actor.system(project.id)) as log:
        submission = FeedbackSubmission.from_input(event(source="spam"))
        stored = receive(log, capture(submission, actor=log.actor))
    assert fetch(project, stored.id)["source"] == "spam"


def test_it_can_keep_a_handler_from_running(project, use, add_handler):
    use(dispatch=refuses)
    handler = add_handler("mine", handles)
    route(project, "mine")
    feedback_id = submit(project, source="spam")
    work(project)
    handling = handlings(project, feedback_id)["mine"]
    assert (handler.calls, handling["state"], handling["error"]) == ([], "failed", "no spam")


def test_the_shipped_middleware_logs_counts_and_correlates(project, settings, add_handler, caplog):
    async def correlated(feedback, context):
        seen.append(correlation_id.get())
        return handles(feedback, context)

    settings.DESK_MIDDLEWARE = [f"{SHIPPED}.{n}" for n in ("Logging", "Metrics", "CorrelationIds")]
    seen, trace = [], "4bf92f3577b34da6a3ce929d0e0e4736"
    add_handler("mine", correlated)
    add_handler("broken", fails)
    route(project, "mine", "broken")
    metadata = {"traceparent": f"00-{trace}-00f067aa0ba902b7-01"}
    feedback_id = submit(project, metadata=metadata)
    submit(project, metadata=metadata, correlation_id="given")
    work(project)

    assert seen == [trace, "given"]
    assert f"handler=broken feedback={feedback_id} try=1 outcome=failed" in caplog.text
    key, slug = {"Authorization": f"Bearer {project.dashboard.secret}"}, project.row.slug
    scrape = Client().get("/metrics", headers=key).text
    assert f'steps_total{{outcome="ok",project="{slug}",step="capture"}} 2.0' in scrape
    assert f'steps_total{{outcome="failed",project="{slug}",step="handler-broken"}} 2.0' in scrape
    assert f'failing_handlers{{handler="broken",project="{slug}",state="retrying"}} 2.0' in scrape
