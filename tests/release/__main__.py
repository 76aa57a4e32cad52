"""`python -m tests.release` records the public surface. With a version, it stores a data folder."""

import os
import sys
import tempfile
from pathlib import Path

import django

os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
django.setup()

from tests.release.snapshots import record  # noqa: E402
from tests.release.stored_data import store  # noqa: E402

record()
if version := next(iter(sys.argv[1:]), None):
    with tempfile.TemporaryDirectory() as scratch:
        store(version, Path(scratch))
