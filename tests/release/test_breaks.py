"""The check itself: it tells changes that break a caller from those that do not."""

import copy
import json
import re
import sys
import types

import pytest

from tests.release import changelog, snapshots
from tests.release.http_promises import http_promises
from tests.release.promises import as_text, breaks, from_text
from tests.release.python_promises import python_promises
from tests.release.snapshots import FOLDER

RELEASED = json.loads((FOLDER / "openapi.json").read_text())
RELEASED["paths"] = {path: RELEASED["paths"][path] for path in ("/api/v1/feedback",)}
RELEASED["components"]["schemas"]["FeedbackTarget"]["properties"]["id"]["maxLength"] = 255
SENT, RETURNED = "FeedbackSubmission", "FeedbackEvent"


def after_setting(path, value):
    """`None` removes what is there."""
    document = copy.deepcopy(RELEASED)
    *steps, last = path
    place = document if path[0] == "paths" else document["components"]["schemas"]
    for step in steps:
        place = place[step]
    if value is None:
        del place[last]
    else:
        place[last] = value
    return breaks(http_promises(RELEASED), http_promises(document))


@pytest.mark.parametrize(
    ("path", "value", "told"),
    [
        (("paths", "/api/v1/feedback", "get"), None, "No longer offered: GET /feedback"),
        ((SENT, "properties", "payload"), None, "body.payload + object"),
        ((SENT, "properties", "payload"), {"type": "string"}, "body.payload + object"),
        ((SENT, "required"), ["payload"], "body ! payload is required"),
        (("FeedbackTarget", "properties", "id", "maxLength"), 9, "target.id < maxLength 9"),
        (("FeedbackTarget", "properties", "id", "minLength"), 9, "target.id > minLength 9"),
        (("FeedbackTarget", "properties", "id", "enum"), ["a"], "body.target.id + string"),
        ((RETURNED, "properties", "payload"), None, "201.payload + comes back"),
        ((RETURNED, "properties", "payload"), {"type": "null"}, "201.payload ! may be null"),
        ((RETURNED, "required"), [], "201 + always has feedback_id"),
    ],
)
def test_a_change_to_the_api_that_breaks_a_caller_is_named(path, value, told):
    assert any(told in sentence for sentence in after_setting(path, value))


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ((SENT, "properties", "mood"), {"type": "object", "required": ["name"]}),
        ((SENT, "required"), []),
        ((SENT, "description"), "Other words."),
        (("FeedbackTarget", "properties", "id", "maxLength"), 9999),
        ((RETURNED, "properties", "mood"), {"type": "string"}),
    ],
)
def test_the_api_may_grow(path, value):
    assert after_setting(path, value) == []


SHOWN = "it graph name wait close"


@pytest.fixture
def between(monkeypatch):
    def promises(source, shown):
        module = types.ModuleType("feedback.sample")
        monkeypatch.setitem(sys.modules, module.__name__, module)
        exec(f"from typing import Protocol\n__all__ = ['it']\n{source}", vars(module))
        return from_text(as_text(python_promises([module.__name__], shown.split())))

    return lambda old, new, shown=SHOWN: breaks(promises(old, SHOWN), promises(new, shown))


ASK = "def it(graph, name='a', *, wait=None): ..."
PROTOCOL = "class it(Protocol):\n def handle(self, event): ..."


@pytest.mark.parametrize(
    ("old", "new", "told"),
    [
        (ASK, "__all__ = ['other']\nother = 1", "it + exists"),
        (ASK, ASK.replace("wait", "patience"), "+ takes wait"),
        (ASK, ASK.replace("=None", ""), "! wait is required"),
        (ASK, ASK.replace("name='a', *", "*, name='a'"), "+ takes name in place 2"),
        (ASK, ASK.replace("'a'", "'b'"), "+ defaults name to 'a'"),
        (ASK, f"async {ASK}", "+ is plain"),
        ("class it(KeyError): ...", "class it(Exception): ...", "+ is caught as KeyError"),
        (PROTOCOL, PROTOCOL.replace("handle", "take"), "+ has handle"),
        (PROTOCOL, f"{PROTOCOL}\n def close(self): ...", "! close must be implemented"),
    ],
)
def test_a_change_to_the_client_that_breaks_a_program_is_named(between, old, new, told):
    assert any(told in sentence for sentence in between(old, new))


def test_the_client_may_grow(between):
    assert between(ASK, "def it(graph=None, name='a', wait=None, *, more=1): ...") == []
    assert between("class it: ...", "class it:\n def close(self, why): ...") == []


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("class it:\n def helper(self): ...", "class it: ..."),
        ("def it(*, hidden=1): ...", "def it(): ..."),
        (f"{ASK}\n__all__ += ['helper']\ndef helper(): ...", ASK),
    ],
)
def test_what_the_docs_do_not_show_may_go(between, old, new):
    assert between(old, new) == []


def test_a_type_that_a_shown_function_returns_is_promised(between):
    source = "__all__ += ['Reply']\nclass Reply:\n def close(self): ...\ndef it() -> Reply: ..."
    told = between(source, source.replace("close", "end"))
    assert "No longer offered: feedback.sample.Reply + has close" in told


def test_taking_a_name_out_of_the_docs_is_a_break(between):
    assert between(ASK, ASK, shown="it graph name") == [
        "No longer offered: feedback.sample.it + takes wait"
    ]


BEFORE = """\
pkg.ask + defaults wait to 5
pkg.ask + exists
pkg.ask + takes title
pkg.Old + exists
pkg.Old.close + is plain
pkg.Older + exists
"""
DEFAULT = "pkg.ask + defaults wait to 5"
NEW_DEFAULT = BEFORE.replace("to 5", "to 9")
WITHOUT_OLD = "".join(line for line in BEFORE.splitlines(True) if not re.match(r"pkg.Old\b", line))


def unreleased(item):
    return f"# Changelog\n\n## Unreleased\n\n### Breaks\n\n- {item}\n\n## 0.1\n"


@pytest.fixture
def record(tmp_path, monkeypatch):
    """`make snapshots` on a small surface. It gives what is then recorded."""
    monkeypatch.setattr(snapshots, "FOLDER", tmp_path)
    monkeypatch.setattr(changelog, "FILE", tmp_path / "CHANGELOG.md")
    (tmp_path / "python.txt").write_text(BEFORE)

    def run(surface, log):
        monkeypatch.setattr(snapshots, "CURRENT", {"python.txt": lambda: surface})
        changelog.FILE.write_text(log)
        snapshots.record()
        return (tmp_path / "python.txt").read_text()

    return run


@pytest.mark.parametrize(
    ("surface", "item"),
    [
        (NEW_DEFAULT, f"It waits longer (`{DEFAULT}`). Upgrade: pass `wait=5`."),
        (NEW_DEFAULT, "`pkg.ask + defaults\n  wait to 5`.\n\n  **Upgrade:** pass it."),
        (WITHOUT_OLD, "`pkg.Old` is gone. Upgrade: use `pkg.Older`."),
        (f"{BEFORE}pkg.ask ! to is required\n", "`pkg.ask ! to is required`. Upgrade: give it."),
    ],
)
def test_a_break_that_the_changelog_names_is_recorded(record, surface, item):
    assert record(surface, unreleased(item)) == surface


NAMED = unreleased(f"`{DEFAULT}`. Upgrade: pass it.")


@pytest.mark.parametrize(
    ("surface", "log", "refused"),
    [
        (NEW_DEFAULT, unreleased("`pkg.ask` has changed. Upgrade: look."), DEFAULT),
        (NEW_DEFAULT, unreleased(f"`{DEFAULT}`. Upgrade:\n- Another. Upgrade: look."), DEFAULT),
        (NEW_DEFAULT, NAMED.replace("Unreleased", "Unreleased\n\n## 0.2"), DEFAULT),
        (NEW_DEFAULT, NAMED.replace("Breaks", "Breaks\n\n### Changes"), DEFAULT),
        (NEW_DEFAULT.replace("title", "name"), NAMED, "pkg.ask + takes title"),
        (WITHOUT_OLD, unreleased("`pkg` has changed. Upgrade: look."), "pkg.Old + exists"),
        (
            WITHOUT_OLD.replace("Older", "Newer"),
            unreleased("`pkg.Old` is gone. Upgrade: do without."),
            "pkg.Older + exists",
        ),
    ],
)
def test_any_other_break_is_refused_and_nothing_is_recorded(record, surface, log, refused):
    with pytest.raises(SystemExit, match=re.escape(refused)):
        record(surface, log)
    assert (snapshots.FOLDER / "python.txt").read_text() == BEFORE
