"""What the Insights page costs as the record grows, and what the demo's history costs.

python -m tests.benchmarks.insights [SMALL LARGE]   # on a database that is thrown away
"""

import os
import sys
import time

import django

from tests.benchmarks.browsing import _copy


def insights_ms(small=100_000, large=1_000_000):
    """Processor time. It needs a process in which Django is not yet set up."""
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    from django.test.utils import setup_databases, setup_test_environment, teardown_databases

    setup_test_environment()
    databases = setup_databases(verbosity=0, interactive=False, serialized_aliases=())
    try:
        return _measure(small, large)
    finally:
        teardown_databases(databases, verbosity=0)


def _measure(small, large):
    from reviews.demo.history import write_history
    from tests.reviews.console.visitors import Visitor
    from tests.support.project import TestProject

    project = TestProject()
    client = Visitor(project.member("kim")).client
    times = {"the demo's history": _time(lambda: write_history(project.id))}

    def load():
        assert client.get("/insights/").status_code == 200

    for size, more in ((0, 0), (small, small), (large, large - small)):
        _grow(project, more)
        times[f"the page, with {size:,} more events"] = min(_time(load) for _ in range(4))
    return times


def _grow(project, count):
    """Copies of one event and its signal. They would add to a tally, and make no new one."""
    from feedback.learning.models import Signal
    from feedback.log.fields import new_id
    from feedback.log.models import Head

    signal = Signal.objects.filter(project=project.id, request_id=None).earliest("position")
    head = Head.objects.filter(project=project.id)
    first = head.get().position + 1
    for offset, row in enumerate((signal.event, signal)):
        _copy(row, count, id=lambda _: new_id(), position=lambda n, at=first + offset: at + 2 * n)
    head.update(position=first + 2 * count)


def _time(work):
    started = time.process_time()
    work()
    return 1000 * (time.process_time() - started)


if __name__ == "__main__":
    for what, taken in insights_ms(*map(int, sys.argv[1:])).items():
        print(f"{taken:7.0f} ms  {what}")
