import json
from contextlib import ExitStack

import pytest
from redis import Redis

from feedback.client.errors import Misconfigured
from feedback.conformance import BusSuite
from feedback.log.models import Entry
from feedback.work import outbox
from feedback.work.models import Job
from notifications.buses import publishing
from notifications.buses.local import LocalBus
from notifications.buses.redis import PREFIX, RedisBus
from tests.notifications.sends import failed_sends, work
from tests.routing.conftest import path_to  # noqa: F401
from tests.routing.support import submit
from tests.support.processes import free_port, redis_server
from tests.support.races import race
from tests.support.samples import event


@pytest.fixture
def add_bus(settings, monkeypatch, path_to):  # noqa: F811
    monkeypatch.setattr(outbox, "job_kinds", dict(outbox.job_kinds))

    def add(name, bus):
        settings.BUSES = settings.BUSES | {name: path_to(bus)}
        publishing.register()
        return bus

    return add


class Recorder(LocalBus):
    def __init__(self, *patterns):
        super().__init__()
        self.heard, self.refuses = [], lambda entry: False
        self.on(*patterns or ">")(self._hear)

    def _hear(self, project, entry):
        if self.refuses(entry):
            raise ConnectionError("The bus is down.")
        self.heard.append((project, entry))

    @property
    def positions(self):
        return [entry.position for _, entry in self.heard]


def positions_of(project):
    entries = Entry.objects.filter(project=project.id, type__startswith="feedback.")
    return sorted(entries.values_list("position", flat=True))


def test_a_bus_gets_what_a_reader_may_see_in_order_from_racing_writers(project, add_bus):
    bus, agent = add_bus("mine", Recorder()), project.agent
    batch = {"items": [event()] * 3}
    race([lambda: agent.ok("POST", "/feedback/batch", batch)] * 4)
    request = project.reviewer.decide(agent.file(), note="Between us")
    project.reviewer.ok("POST", f"/requests/{request['id']}/comments", {"text": "Between us"})
    work(project)

    assert bus.positions == sorted(set(bus.positions))
    assert set(positions_of(project)) < set(bus.positions)
    assert {entry.type.partition(".")[0] for _, entry in bus.heard} == {"feedback", "request"}
    assert {slug for slug, _ in bus.heard} == {project.row.slug}
    assert "Between us" not in repr(bus.heard)


def test_topics_narrow_it_and_an_entry_arrives_once(project, add_bus, settings):
    settings.BUS_TOPICS = ["request.*"]
    bus = add_bus("mine", Recorder("request.filed", "*.filed", "feedback.>"))
    submit(project)
    assert not Job.objects.filter(project=project.id).exists()
    project.reviewer.decide(project.agent.file())
    work(project)
    assert [entry.type for _, entry in bus.heard] == ["request.filed"]


def test_an_outage_longer_than_all_tries_loses_and_reorders_nothing(
    project, add_bus, monkeypatch, admin
):
    monkeypatch.setattr("feedback.work.outbox.MOST_TRIES", 2)
    down, sound = add_bus("down", Recorder()), add_bus("sound", Recorder())
    down.refuses = lambda entry: True
    for _ in range(3):
        submit(project)
    for _ in range(4):
        work(project, even_early=True)
    assert [send["state"] for send in failed_sends(project.admin)] == ["failed"] * 3
    assert "Bus down ConnectionError" in admin.open("/settings/sends/").text
    assert sound.positions == positions_of(project)

    down.refuses = lambda entry: False
    submit(project)
    work(project)
    assert (down.positions, failed_sends(project.admin)) == (positions_of(project), [])


def test_an_entry_that_a_bus_refuses_holds_the_line_until_it_is_dismissed(
    project, add_bus, monkeypatch
):
    monkeypatch.setattr("feedback.work.outbox.MOST_TRIES", 1)
    bus = add_bus("mine", Recorder())
    for _ in range(3):
        submit(project)
    first, poison, last = positions_of(project)
    bus.refuses = lambda entry: entry.position == poison
    work(project)
    assert bus.positions == [first]

    project.admin.ok("POST", f"/sends/{failed_sends(project.admin)[-1]['id']}/dismiss")
    project.admin.ok("POST", "/sends/failed/retry")
    work(project)
    assert bus.positions == [first, last]


def test_retrying_one_row_skips_none_that_failed_after_it(project, add_bus, monkeypatch):
    monkeypatch.setattr("feedback.work.outbox.MOST_TRIES", 1)
    bus = add_bus("mine", Recorder())
    bus.refuses = lambda entry: True
    for _ in range(2):
        submit(project)
    work(project)
    bus.refuses = lambda entry: False
    submit(project)
    project.admin.ok("POST", f"/sends/{failed_sends(project.admin)[-1]['id']}/retry")
    work(project)
    assert bus.positions == positions_of(project)


def test_an_error_that_quoted_an_entry_is_erased_with_it(project, add_bus):
    bus = add_bus("mine", Recorder())
    bus.refuses = lambda entry: int(entry.data["payload"]["name"])
    feedback_id = submit(project, payload={"name": "Perpetua"})
    work(project)
    assert "Perpetua" in failed_sends(project.admin)[0]["last_error"]
    project.admin.ok("POST", "/erasures", {"feedback_id": feedback_id})
    assert "Perpetua" not in failed_sends(project.admin)[0]["last_error"]


def test_what_was_erased_while_it_waited_is_not_published(project, add_bus):
    bus = add_bus("mine", Recorder())
    project.admin.ok("POST", "/erasures", {"feedback_id": submit(project, payload={"name": "Kim"})})
    work(project)
    assert bus.heard[0][1].type == "feedback.received"
    assert "Kim" not in repr(bus.heard)


def test_the_redis_bus_says_when_it_has_no_address():
    with pytest.raises(Misconfigured, match="FEEDBACK_BUS_REDIS_URL"):
        RedisBus()


class TestLocalBus(BusSuite):
    @pytest.fixture
    def bus(self):
        return Recorder("feedback.received", "feedback.action.*")

    @pytest.fixture
    def received(self, bus):
        return lambda project: [entry for slug, entry in bus.heard if slug == project]

    @pytest.fixture
    def broken_bus(self, bus):
        bus.refuses = lambda entry: True
        return bus


def drained(subscription):
    return list(iter(lambda: subscription.next(timeout=0.2), None))


@pytest.mark.services
class TestRedisBus(BusSuite):
    @pytest.fixture
    def url(self):
        port = free_port()
        with redis_server(port):
            yield f"redis://127.0.0.1:{port}/0"

    @pytest.fixture
    def bus(self, url):
        return RedisBus(url)

    @pytest.fixture
    def received(self, bus):
        def so_far(project):
            heard[project] += drained(subscriptions[project])
            return heard[project]

        heard = {"one": [], "two": []}
        with ExitStack() as stack:
            subscriptions = {name: stack.enter_context(bus.subscribe(name)) for name in heard}
            yield so_far

    @pytest.fixture
    def broken_bus(self):
        port = free_port()
        with redis_server(port):
            return RedisBus(f"redis://127.0.0.1:{port}/0")

    def test_any_redis_client_can_subscribe_to_one_topic(self, project, add_bus, bus, url):
        add_bus("redis", bus)
        with Redis.from_url(url).pubsub() as plain:
            plain.subscribe(f"{PREFIX}:{project.row.slug}:request.decided")
            plain.get_message(timeout=30)
            project.reviewer.decide(project.agent.file())
            work(project)
            assert json.loads(plain.get_message(timeout=30)["data"])["data"]["state"] == "approved"
            assert plain.get_message(timeout=0.1) is None


@pytest.mark.services
def test_entries_wait_while_redis_is_down_and_then_arrive_in_order(project, add_bus):
    port = free_port()
    bus = add_bus("redis", RedisBus(f"redis://127.0.0.1:{port}/0"))
    with redis_server(port), bus.subscribe(project.row.slug, "feedback.>") as subscription:
        submit(project)
        work(project)
        heard = drained(subscription)

    for _ in range(5):
        submit(project)
    work(project)
    (send,) = failed_sends(project.admin)
    assert (send["state"], send["last_error"][:27]) == ("retrying", "Redis did not take an entry")

    with redis_server(port), bus.subscribe(project.row.slug, "feedback.>") as subscription:
        work(project, even_early=True)
        heard += drained(subscription)
    assert [entry.position for entry in heard] == positions_of(project)
