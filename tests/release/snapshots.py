"""The public surface as last recorded, and as it is now. `make snapshots` records it again."""

import json
import subprocess
import sys
from pathlib import Path

from tests.client.crewai.crew import OFFLINE
from tests.environments.building import up_to_date
from tests.release import changelog
from tests.release.http_promises import http_promises
from tests.release.promises import Promise, as_text, breaks, from_text
from tests.release.python_promises import python_promises
from tests.support.processes import ROOT, clean_environment

FOLDER = Path(__file__).with_name("surface")
HOW_TO_NAME = (
    "Undo each break, or name it in CHANGELOG.md with its upgrade step: see CONTRIBUTING.md."
)
PUBLIC_MODULES = (
    "feedback.client",
    "feedback.client.langchain",
    "feedback.client.langgraph",
    "feedback.client.masks",
    "feedback.client.runner",
    "feedback.client.testing",
    "feedback.contracts",
    "feedback.conformance",
)


def _openapi():
    from feedback.site.api.routes import api

    return json.dumps(api.get_openapi_schema(path_prefix="/api/v1/"), indent=1) + "\n"


def _python():
    return as_text(python_promises(*PUBLIC_MODULES))


def _crewai():
    command = [up_to_date("crewai") / "python", "-m", python_promises.__module__]
    command.append("feedback.client.crewai")
    return subprocess.check_output(command, cwd=ROOT, env=clean_environment(**OFFLINE), text=True)


def _commands():
    return as_text(promise for name in _command_names() for promise in _command(name))


def _command_names():
    from feedback.site.cli import COMMANDS

    return [name for names in COMMANDS.values() for name in names]


def _command(name):
    from django.core.management import BaseCommand, get_commands, load_command_class

    subject = f"feedback-desk {name}"
    yield Promise(subject, "+", "exists")
    if name not in get_commands():
        return
    of_django = {action.dest for action in BaseCommand().create_parser("", name)._actions}
    for action in load_command_class(get_commands()[name], name).create_parser("", name)._actions:
        for flag in () if action.dest in of_django else action.option_strings or [action.dest]:
            yield Promise(subject, "+", f"takes {flag}")
            yield from (Promise(subject, "+", f"takes {flag} {c}") for c in action.choices or ())
            if action.required:
                yield Promise(subject, "!", f"{flag} is required")


def _entries():
    from feedback.log import registry

    return as_text(Promise(name, "+", "is an entry type") for name in registry.entry_types)


#: By the file that holds it.
CURRENT = {
    "openapi.json": _openapi,
    "python.txt": _python,
    "crewai.txt": _crewai,
    "commands.txt": _commands,
    "entries.txt": _entries,
}


def promises_in(name, text):
    return set(http_promises(json.loads(text))) if name.endswith(".json") else from_text(text)


def recorded(name):
    file = FOLDER / name
    return promises_in(name, file.read_text()) if file.exists() else set()


def unnamed_breaks(name, current):
    return breaks(recorded(name), current, changelog.named_breaks(changelog.FILE.read_text()))


def record():
    texts = {name: current() for name, current in CURRENT.items()}
    if broken := [b for n in texts for b in unnamed_breaks(n, promises_in(n, texts[n]))]:
        refusal = "Nothing was recorded, as this would break programs:"
        sys.exit("\n".join([refusal, *broken, HOW_TO_NAME]))
    FOLDER.mkdir(exist_ok=True)
    for name, text in texts.items():
        (FOLDER / name).write_text(text)
