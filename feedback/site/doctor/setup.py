"""Checks of what the operator has set."""

import ipaddress
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from django.conf import settings

from feedback.client.errors import Misconfigured, describe_error
from feedback.client.resuming import Spec, open_graph
from feedback.domain.findings import Finding, fault, ok, warning
from feedback.extensions.redaction import check_redaction_policy
from feedback.site.extensions import check_extensions
from feedback.site.settings import environment
from feedback.site.storage.files import SECRET, has_data

_SHORTEST_SECRET = 32


def address() -> Iterator[Finding]:
    url = urlsplit(settings.PUBLIC_URL)
    sends_links = settings.BROKER_URL or settings.MAILERS or settings.SLACK_BOT_TOKEN
    if sends_links and not environment.text("PUBLIC_URL"):
        cure = "Set FEEDBACK_PUBLIC_URL, for every process, to the address that people type."
        yield warning(f"Links will point at {settings.PUBLIC_URL}.", cure)
    elif url.scheme == "http" and not _is_loopback(str(url.hostname)):
        cure = "Put a proxy with HTTPS in front, and set FEEDBACK_PUBLIC_URL to its address."
        yield warning(f"At {settings.PUBLIC_URL}, passwords and keys travel unencrypted.", cure)
    else:
        yield ok(settings.PUBLIC_URL)


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def secret(folder: Path) -> Iterator[Finding]:
    given = environment.text("SECRET_KEY")
    if 0 < len(given) < _SHORTEST_SECRET:
        cure = "Make one with `openssl rand -base64 48`. Stored secrets then have to be renewed."
        yield warning(f"FEEDBACK_SECRET_KEY has fewer than {_SHORTEST_SECRET} characters.", cure)
    elif given:
        yield ok("It comes from FEEDBACK_SECRET_KEY.")
    elif settings.BROKER_URL:
        cure = "Set FEEDBACK_SECRET_KEY to the same value for every process."
        yield warning("Each data folder makes its own, so two machines would disagree.", cure)
    else:
        file = folder / SECRET
        yield ok(f"It is in {file}." if has_data(file) else "The first start will make one.")


def extensions() -> Iterator[Finding]:
    faults = []
    for check in (check_redaction_policy, check_extensions):
        try:
            check()
        except Misconfigured as error:
            cure = "Correct the setting, or install the code here. Run from its folder."
            faults.append(fault(error.detail, cure))
    yield from faults or [ok("All the code that the settings name loads.")]


def graph(spec: str) -> Iterator[Finding]:
    try:
        with open_graph(Spec.parse(spec)) as opened:
            yield ok(f"{opened.options.name} loads.")
    except Misconfigured as error:
        yield fault(error.detail, "Correct --graph, or run from the graph's folder.")
    except Exception as error:
        cure = "Give this environment the graph's own packages and variables."
        yield fault(f"{spec} does not load: {describe_error(error)}", cure)
