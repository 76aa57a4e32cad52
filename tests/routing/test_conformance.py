"""Our own handlers and channels pass the suites, and faulty implementations do not."""

import inspect
import itertools
import threading
from contextlib import suppress
from functools import partial
from types import SimpleNamespace
from uuid import uuid4

import pytest

from feedback import conformance
from feedback.conformance import samples
from feedback.contracts import FeedbackHandlerResult, HandlerContext, Notification, TryLater
from feedback.log.models import Entry
from feedback.records.models import Event
from feedback.routing.handlers import route_handlers
from notifications.email.channel import EmailNotifier
from notifications.webhooks.channel import WebhookNotifier
from tests.notifications.sends import subscribe
from tests.support.receivers import text_of


class TestOurHandlers(conformance.HandlerSuite):
    @pytest.fixture(params=["resolve", "review", "webhook"])
    def handler(self, request):
        return route_handlers()[request.param].handler

    @pytest.fixture
    def calls(self, project, receiver):
        subscribe(project.admin, receiver)
        project.agent.ok("POST", "/feedback/batch", {"items": samples.submissions()})
        context = partial(HandlerContext, project=project.row.slug, project_id=project.id)
        events = Event.objects.filter(project=project.id)
        return [(e.as_wire(), context(id=uuid4(), handler="ours", argument="crm")) for e in events]

    @pytest.fixture
    def effects(self, project, receiver):
        entries = Entry.objects.filter(project=project.id)
        return lambda: (entries.count(), {call.headers["webhook-id"] for call in receiver.calls})


class TestEmail(conformance.ChannelSuite):
    @pytest.fixture
    def address(self, project, smtp):
        return {"project": project.row.slug, "to": project.member("kim").email}

    @pytest.fixture
    def channel(self):
        return EmailNotifier()

    @pytest.fixture
    def received(self, smtp):
        return lambda: [*map(text_of, smtp.mails)]

    @pytest.fixture
    def broken_channel(self, channel, smtp):
        smtp.stop()
        return channel


class TestWebhooks(conformance.ChannelSuite):
    @pytest.fixture
    def address(self, project, receiver):
        subscribe(project.admin, receiver)
        return {"project": project.row.slug, "to": "crm"}

    @pytest.fixture
    def channel(self):
        return WebhookNotifier()

    @pytest.fixture
    def received(self, receiver):
        return lambda: [call.body.decode() for call in receiver.calls]

    @pytest.fixture
    def broken_channel(self, channel, receiver):
        receiver.stop()
        return channel


def fails(suite, test, **fixtures):
    """Runs the one test whose name holds these words."""
    instance = suite()
    instance.patience = 0
    (method,) = [getattr(instance, n) for n in dir(suite) if n.startswith("test_") and test in n]
    with pytest.raises(AssertionError):
        method(**{name: fixtures[name] for name in inspect.signature(method).parameters})


_DONE = FeedbackHandlerResult(True)
_HOME = threading.main_thread()


@pytest.mark.parametrize(
    ("test", "handle"),
    [
        ("returns_a_result", lambda done, feedback, context: True),
        ("returns_a_result", lambda done, f, c: FeedbackHandlerResult(True, {1, 2})),
        ("leaves_the_event", lambda done, feedback, context: feedback.payload.clear() or _DONE),
        ("second_try", lambda done, feedback, context: done.append(context.id) or _DONE),
        ("second_try", lambda done, f, context: FeedbackHandlerResult(context.attempt == 1)),
        ("several_threads", lambda *_: {_HOME: _DONE}[threading.current_thread()]),
    ],
)
def test_a_faulty_handler_fails(test, handle):
    done, context = [], HandlerContext(id=uuid4(), project="p", project_id=uuid4(), handler="h")
    calls = [(samples.event_of(each), context) for each in samples.submissions()]
    handler = SimpleNamespace(handle=partial(handle, done))
    fails(conformance.HandlerSuite, test, handler=handler, calls=calls, effects=lambda: done)


_COUNTER = itertools.count()


@pytest.mark.parametrize(
    ("test", "fault"),
    [
        ("gives_keys", {"key": lambda signal: signal["latency_ms"]}),
        ("gives_keys", {"accepts": lambda signal: False}),
        ("are_json", {"fold": lambda state, signal: {1: "a number as a key"}}),
        ("are_json", {"fold": lambda state, signal: None}),
        (
            "changes_neither",
            {"fold": lambda state, _: (state.append(1) or state) if state else [1]},
        ),
        ("a_rebuild", {"fold": lambda state, signal: next(_COUNTER)}),
        ("does_not_depend", {"fold": lambda state, signal: next(_COUNTER)}),
    ],
)
def test_a_faulty_projection_fails(test, fault):
    sound = {"name": "n", "accepts": bool, "key": lambda s: s["producer"], "fold": lambda *_: 1}
    projection = SimpleNamespace(**sound | fault)
    fails(conformance.ProjectionSuite, test, projection=projection, signals=samples.signals())


@pytest.mark.parametrize(
    ("test", "publish"),
    [
        ("in_order", lambda heard, project, entry: heard.insert(0, entry)),
        ("in_order", lambda heard, project, entry: heard.extend([entry] * len(entry.topics))),
        ("in_order", lambda heard, project, entry: entry.data.clear() or heard.append(entry)),
        ("in_order", lambda heard, project, entry: None),
        ("a_repeat", lambda heard, project, entry: heard.append(entry) or 1 / (len(heard) - 2)),
        ("kept_apart", lambda heard, project, entry: heard.append(entry)),
        ("it_raises", lambda heard, project, entry: None),
    ],
)
def test_a_faulty_bus_fails(test, publish):
    heard = []
    bus = SimpleNamespace(publish=partial(publish, heard))
    fails(conformance.BusSuite, test, bus=bus, broken_bus=bus, received=lambda project: heard)


def swallows(heard, notification):
    with suppress(TryLater):
        raise TryLater("Down.")


@pytest.mark.parametrize(
    ("test", "send"),
    [
        ("label_and_topics", swallows),
        ("leads_to_the_console", lambda heard, told: heard.append(told.text)),
        ("send_a_test", lambda heard, told: heard.append(told.entry.type)),
        ("any_text", lambda heard, told: heard.append(told.text.format())),
        ("a_repeat", lambda heard, told: heard.append(told.url) or 1 / (len(heard) - 2)),
        ("says_why", swallows),
        ("says_why", lambda heard, told: 1 / 0),
    ],
)
def test_a_faulty_channel_fails(test, send):
    heard, entry = [], samples.entries(1)[0]
    told = Notification(id=uuid4(), project="p", title="T", text="Hi", url="http://d/", entry=entry)
    channel = SimpleNamespace(label="Mine", topics=["Not a pattern"], send=partial(send, heard))
    fixtures = {"channel": channel, "broken_channel": channel, "received": lambda: heard}
    fails(conformance.ChannelSuite, test, notification=told, **fixtures)
