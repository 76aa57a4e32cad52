import uuid

import pytest

from feedback.routing.dispatch import add_lane
from feedback.work import outbox
from tests.notifications.conftest import (  # noqa: F401
    admin,
    names,
    new_mail_server,
    new_receiver,
    receiver,
    smtp,
)
from tests.routing import support
from tests.routing.support import Handler


@pytest.fixture
def add_handler(settings, monkeypatch, path_to):
    """Registers a function as an operator's handler, for this test."""
    monkeypatch.setattr(outbox, "job_kinds", dict(outbox.job_kinds))

    def add(name, function):
        handler = Handler(function)
        settings.HANDLERS = settings.HANDLERS | {name: path_to(handler)}
        add_lane(name)
        return handler

    return add


@pytest.fixture
def path_to(monkeypatch):
    """Gives any object a dotted path."""

    def path(thing):
        name = f"made_{uuid.uuid4().hex}"
        monkeypatch.setattr(support, name, thing, raising=False)
        return f"{support.__name__}.{name}"

    return path
