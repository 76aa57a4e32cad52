"""What an operator is told at start-up about an extension that could never work."""

from types import SimpleNamespace

import pytest

from feedback.client.errors import Misconfigured
from feedback.extensions.redaction import check_redaction_policy
from feedback.routing.handlers import add_route_handler, route_handlers
from feedback.site.extensions import check_extensions
from feedback.site.settings import environment
from notifications import custom
from notifications.buses import publishing
from tests.learning.folds import Reasons


async def later(one, two, three):
    pass


class NeedsArguments:
    def __init__(self, url):
        pass


def channel(**members):
    return SimpleNamespace(**{"label": "X", "topics": [], "send": lambda told: None} | members)


@pytest.mark.parametrize(
    ("setting", "thing", "said"),
    [
        ("HANDLERS", "no.such.Thing", "cannot be imported: no.such.Thing"),
        ("HANDLERS", "undotted", "Give a dotted path"),
        ("HANDLERS", later, "has no `handle`"),
        ("HANDLERS", NeedsArguments, "needs no arguments, or an instance"),
        ("HANDLERS", SimpleNamespace(handle=lambda one: 1), r"\(feedback, context\)"),
        ("ROUTER", later, "has no `route`"),
        ("LIFECYCLE_POLICY", later, "must not be async"),
        ("LIFECYCLE_POLICY", SimpleNamespace(), "must be callable"),
        ("REDACTION_POLICY", later, r"\(document\)"),
        ("DESK_MIDDLEWARE", later, "no `capture` and no `dispatch`"),
        ("DESK_MIDDLEWARE", SimpleNamespace(dispatch=later), "must not be async"),
        ("SINKS", later, "has no `observe`"),
        ("PROJECTIONS", SimpleNamespace(name="x", fold=later), "no `accepts` and no `key`"),
        ("BUSES", SimpleNamespace(publish=later), r"\(project, entry\)"),
        ("CHANNELS", channel(topics="request.*"), "must be a list"),
        ("CHANNELS", channel(topics=["a..b"]), "lower-case names between dots"),
    ],
)
def test_the_error_names_the_setting_and_the_fault(settings, path_to, setting, thing, said):
    path = thing if isinstance(thing, str) else path_to(thing)
    shapes = {dict: {"mine": path}, list: [path], str: path}
    setattr(settings, setting, shapes[type(getattr(settings, setting))])
    checks = (check_extensions, check_redaction_policy, publishing.register, custom.register)
    with pytest.raises(Misconfigured, match=f"FEEDBACK_{setting.removeprefix('DESK_')}.*{said}"):
        [check() for check in checks]


def test_two_projections_cannot_share_a_name(settings, path_to):
    settings.PROJECTIONS = [path_to(Reasons()), path_to(Reasons())]
    with pytest.raises(Misconfigured, match="two have the same `name`"):
        check_extensions()


def test_a_name_that_is_in_use_is_refused(settings, path_to):
    settings.CHANNELS = {"slack": path_to(channel())}
    with pytest.raises(Misconfigured, match="the desk itself uses the name 'slack'"):
        custom.register()
    offer, settings.HANDLERS = route_handlers()["resolve"], {"mine": "my.Handler"}
    with pytest.raises(Misconfigured, match="Two handlers are named 'mine'"):
        add_route_handler("mine", offer)


@pytest.mark.parametrize("given", ["my.Handler", "Mine=my.Handler", "a=", "a=b.C,a=b.D", "a.b=c.D"])
def test_a_list_of_named_paths_is_checked(monkeypatch, given):
    monkeypatch.setenv("FEEDBACK_HANDLERS", given)
    with pytest.raises(Misconfigured, match="FEEDBACK_HANDLERS"):
        environment.named_paths("HANDLERS")
