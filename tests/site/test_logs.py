"""What goes into a log line, and what never does."""

import json
import logging
import re

import httpx
import pytest
from django.db import OperationalError
from django.test import RequestFactory
from django.urls import resolve

from feedback.client.errors import describe_error
from feedback.client.resuming.outcomes import masked_traceback
from feedback.domain.correlation import labelled
from feedback.site.monitoring import calls
from feedback.site.monitoring.log_lines import JsonFormatter, PlainFormatter
from tests.support.processes import ROOT

KEY = "fdk_" + "k" * 43


def record(message, *arguments, error=None, name="feedback.test", **extra):
    exc_info = error and (type(error), error, error.__traceback__)
    made = logging.LogRecord(name, logging.ERROR, "", 0, message, arguments, exc_info)
    vars(made).update(extra)
    return made


def raised():
    try:
        try:
            raise KeyError("Maya's address")
        except KeyError as cause:
            raise ValueError("Maya's complaint") from cause
    except ValueError as error:
        return error


@pytest.mark.parametrize("kind", [PlainFormatter, JsonFormatter])
def test_no_format_shows_a_key_a_password_a_setting_or_a_link(kind):
    said = f"{KEY} redis://:hunter2@cache/0 /desk/welcome/one-time/ the-signing-secret"
    with labelled(job_id="j1"):
        line = kind(["the-signing-secret"]).format(record(said, error=ConnectionError(said)))

    assert not re.search(f"{KEY}|hunter2|one-time|the-signing-secret", line)
    assert "@cache/0" in line
    assert "j1" in line


@pytest.mark.parametrize("kind", [PlainFormatter, JsonFormatter])
def test_a_page_that_fails_is_named_by_its_route(kind):
    request = RequestFactory().get("/welcome/né-secret/")
    request.resolver_match = resolve(request.path)
    failed = record("Internal Server Error: %s", "/welcome/n\\xe9-secret/", request=request)
    unrouted = record("Forbidden: %s", "/reset/abc/", request=RequestFactory().get("/reset/abc/"))

    assert "Error: /welcome/" in kind().format(failed)
    assert "secret/" not in kind().format(failed)
    assert "abc" not in kind().format(unrouted)


def test_json_gives_the_type_and_place_of_an_error_and_not_its_words():
    error = raised()
    line = JsonFormatter().format(
        record("It failed:\n%s, %s", error, OperationalError("full"), error=error)
    )

    assert "Maya" not in line
    assert "\n" not in line
    assert json.loads(line)["message"] == "It failed:\nValueError, OperationalError: full"
    outer, inner = json.loads(line)["errors"]
    assert (outer["error"], inner["error"]) == ("ValueError", "KeyError")
    assert outer["stack"][-1].endswith(" in raised")
    assert "Maya's complaint" in PlainFormatter().format(record("It failed", error=error))


def test_json_leaves_out_the_words_of_an_error_that_is_text_already():
    said = record("It failed: %s\n%s", describe_error(raised()), masked_traceback(raised()))
    line = JsonFormatter().format(said)

    assert "Maya" not in line
    assert json.loads(line)["message"] == "It failed: ValueError"
    assert json.loads(line)["errors"][0]["error"] == "ValueError"


def test_json_leaves_out_the_words_of_an_error_that_celery_reports():
    context = {"name": "desk.work", "exc": repr(raised())}
    line = JsonFormatter().format(
        record("Task %(name)s: %(exc)s", context, name="celery.app.trace")
    )
    assert json.loads(line)["message"] == "Task desk.work: an error"


@pytest.mark.parametrize("path", ["/api/v1/requests", "/sign-in/", "/healthz", "/api/v1/nothing"])
def test_each_reply_has_the_callers_id_if_that_is_well_formed_or_else_a_new_one(served, path):
    with httpx.Client(base_url=served.url) as client:

        def id_for(given):
            return client.get(path, headers={"X-Request-ID": given}).headers["X-Request-ID"]

        assert id_for("Root=1-67891233:a.b_c") == "Root=1-67891233:a.b_c"
        made = {id_for(given) for given in ("", "two words", 'a"b', "x" * 129, b"\xe9")}
    assert len(made) == 5
    assert all(re.fullmatch(r"[0-9a-f]{24}", each) for each in made)


def test_calls_are_logged_under_the_name_that_the_manual_shows():
    assert f'"logger": "{calls.logger.name}"' in (ROOT / "docs/how-to/monitoring.md").read_text()
