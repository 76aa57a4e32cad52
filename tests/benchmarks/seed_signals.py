"""Run as a program: fills one scope of the default project with a number of signals.

To be quick they all hang on one event, as the calls of a request do.
"""

import os
import sys
from itertools import batched

import django


def fill(count):
    from feedback.client.wire.signals import SignalSubmission
    from feedback.domain.actors import Actor
    from feedback.domain.signals import BUILT_IN_ACTIONS
    from feedback.learning.actions.capture import capture_signal
    from feedback.learning.actions.signals import draft_signal, record
    from feedback.learning.policy import LearningSettings
    from feedback.log.models import DEFAULT_PROJECT, Project
    from feedback.log.writing import writing
    from tests.learning.samples import signal

    actor = Actor.system(Project.objects.get(slug=DEFAULT_PROJECT).id)
    first, _ = capture_signal(SignalSubmission(**signal()), actor=actor)
    alike = (actor.project_id, BUILT_IN_ACTIONS["regenerate"], LearningSettings())
    columns = {"event_id": first.event_id, "partition_key": "one"}
    for chunk in batched(range(count - 1), 2000):
        with writing(actor) as log:
            record(log, [draft_signal(*alike, **signal("regenerate"), **columns) for _ in chunk])


if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "feedback.site.settings"
    django.setup()
    fill(int(sys.argv[1]))
