"""Run as a program: sets up a desk with the usual people and keys, and prints their secrets."""

import io
import json
import os
import sys

import django
from django.core.management import call_command

PASSWORD = "correct horse battery"
PEOPLE = {"admin": "admin", "reviewer": "reviewer", "second": "reviewer", "auditor": "auditor"}


def _command(*arguments):
    sys.stdin, printed = io.StringIO(PASSWORD), io.StringIO()
    call_command(*arguments, stdout=printed)
    return printed.getvalue().strip()


if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "feedback.site.settings"
    django.setup()
    secrets = {
        "agent": _command("createkey", "--name", "agent"),
        "stranger": _command("createkey", "--name", "stranger", "--project", "elsewhere"),
    }
    for name, role in PEOPLE.items():
        flags = ("--role", role, "--password-stdin", "--token")
        secrets[name] = _command("adduser", f"{name}@example.com", *flags)
    print(json.dumps(secrets))
