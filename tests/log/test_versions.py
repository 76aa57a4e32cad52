"""A later release, played by a registry in which `feedback.received` has moved on."""

import dataclasses

import pytest
from django.core.management import CommandError, call_command

from feedback.client.errors import Misconfigured
from feedback.log import registry
from feedback.log.models import Content
from feedback.log.replay import lifted, story
from feedback.log.verify import verify
from tests.support.samples import event

TYPE = "feedback.received"


def renamed(old, new):
    return lambda data: {new if name == old else name: value for name, value in data.items()}


@pytest.fixture
def upgrade(monkeypatch):
    """Version 2 calls the payload `body`, and version 3 calls it `document`."""
    first = registry.entry_types[TYPE]

    def replay(ledger, change):
        data = renamed("document", "payload")(change.data)
        first.replay(ledger, dataclasses.replace(change, data=data))

    def to_version_3():
        monkeypatch.setattr(registry, "entry_types", dict(registry.entry_types))
        monkeypatch.setattr(registry, "upcasters", {})
        registry.add_entry_type(TYPE, replay, version=3)
        registry.add_upcaster(TYPE, renamed("payload", "body"), from_version=1, blank=first.blank)
        registry.add_upcaster(TYPE, renamed("body", "document"), from_version=2)

    return to_version_3


def test_an_old_entry_is_lifted_on_every_read_and_never_rewritten(project, upgrade):
    about = project.agent.ok("POST", "/feedback", event(payload={"stars": 4}))["feedback_id"]
    upgrade()
    assert story(about)[0].data["document"] == {"stars": 4}
    verify(project.row)
    assert '"payload"' in Content.objects.get(entry__about=about, entry__version=1).body


def test_an_old_entry_can_still_be_erased(project, upgrade):
    about = project.agent.ok("POST", "/feedback", event(payload={"stars": 4}))["feedback_id"]
    upgrade()
    project.admin.ok("POST", "/erasures", {"feedback_id": about})
    assert story(about)[0].data["document"] == {}
    verify(project.row)


def test_a_gap_stops_every_command_at_its_start(db, upgrade):
    upgrade()
    del registry.upcasters[TYPE, 2]
    with pytest.raises(CommandError, match=f"upcaster of {TYPE} from version 2 is missing"):
        call_command("verifylog")


def test_an_entry_from_a_newer_release_is_not_misread():
    with pytest.raises(Misconfigured, match="upgrade"):
        lifted(TYPE, 2, {})
