"""The order of the checks, and which of them depend on which."""

import argparse
import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NoReturn

from django.db import connections
from django.utils.module_loading import import_string

from feedback.domain.findings import Finding
from feedback.site.doctor import host, loading
from feedback.site.doctor.report import Check, Report

HELP = "Check the configuration, and say how to mend each fault. It changes nothing."

_SETUP = "feedback.site.doctor.setup"
_DATABASE = "feedback.site.doctor.database"
_SERVICES = "feedback.site.doctor.services"
_GRAPH_PATIENCE_SECONDS = 120

_NEED_THE_SETTINGS = (
    ("Address", f"{_SETUP}.address"),
    ("Extensions", f"{_SETUP}.extensions"),
    ("Broker", f"{_SERVICES}.broker"),
    ("Redis", f"{_SERVICES}.redis"),
    ("Email", "notifications.diagnosis.email"),
)
_NEED_THE_SCHEMA = (
    ("Triggers", f"{_DATABASE}.triggers"),
    ("Processes", f"{_SERVICES}.processes"),
    ("Sign-in", "feedback.access.diagnosis.single_sign_on"),
    ("Signing", "feedback.signing.diagnosis.signing_key"),
    ("Answers", "reviews.diagnosis.answers"),
    ("Servers", "reviews.delivery.langgraph_server.diagnosis.keys"),
    ("Webhooks", "notifications.diagnosis.webhooks"),
    ("Slack", "notifications.diagnosis.slack"),
)


def main(arguments: Sequence[str]) -> NoReturn:
    parser = argparse.ArgumentParser(prog="feedback-desk doctor", description=HELP)
    parser.add_argument(
        "--graph",
        action="append",
        default=[],
        metavar="SPEC",
        help="also load this graph, as `serve` or `worker` would",
    )
    graphs, report = parser.parse_args(arguments).graph, Report(sys.stdout)
    with tempfile.TemporaryDirectory(prefix="desk-doctor-") as stand_in:
        _examine(report, graphs, Path(stand_in))
    # A graph that was loaded may have started threads that never end.
    os._exit(report.finish())


def _examine(report: Report, graphs: Sequence[str], stand_in: Path) -> None:
    folder = host.data_folder()
    report.run("Packages", host.wheels)
    report.run("Modules", partial(host.shadows, graphs))
    report.run("Data folder", partial(host.permissions, folder))
    report.run("Disk", partial(host.disk_space, folder))
    loaded = loading.load_settings(folder, stand_in)
    report.add("Settings", loaded.findings)
    if not loaded.is_usable:
        return
    report.run("Secret", _named(f"{_SETUP}.secret", folder))
    for subject, path in _NEED_THE_SETTINGS:
        report.run(subject, _named(path))
    database = _named(f"{_DATABASE}.usable")
    if "DATABASE_URL" not in loaded.refused and report.run("Database", database):
        for subject, path in _NEED_THE_SCHEMA:
            report.run(subject, _named(path))
    else:
        report.skip([subject for subject, _ in _NEED_THE_SCHEMA], "the database")
    for spec in graphs:
        report.run("Graph", _named(f"{_SETUP}.graph", spec), seconds=_GRAPH_PATIENCE_SECONDS)


def _named(path: str, *arguments: object) -> Check:
    """Imported as it runs, which needs Django, and may fail like the check itself."""

    def check() -> Iterator[Finding]:
        try:
            yield from import_string(path)(*arguments)
        finally:  # SQLite removes its working files only as the last connection closes.
            connections.close_all()

    return check
