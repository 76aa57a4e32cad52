"""Run as a program, in a desk's environment: links the usual people to Slack."""

import io
import os

import django
from django.core.management import call_command

from tests.notifications.slack.people import SLACK_IDS
from tests.support.seed import PEOPLE

os.environ["DJANGO_SETTINGS_MODULE"] = "feedback.site.settings"
django.setup()
for name, slack_id in SLACK_IDS.items():
    flags = ("--role", PEOPLE[name], "--slack-id", slack_id)
    call_command("adduser", f"{name}@example.com", *flags, stdout=io.StringIO())
