"""The real settings, on a data folder that is thrown away."""

import atexit
import os
import shutil
import tempfile

for name in [name for name in os.environ if name.startswith("FEEDBACK_")]:
    del os.environ[name]

_folder = tempfile.mkdtemp(prefix="desk-tests-")
atexit.register(shutil.rmtree, _folder, ignore_errors=True)
os.environ |= {
    "FEEDBACK_DATA_DIR": _folder,
    "FEEDBACK_SPOOL_DIR": f"{_folder}/spool",
    "FEEDBACK_DATABASE_URL": os.environ.get("TEST_DATABASE_URL", ""),
    "LANGSMITH_TRACING": "false",
}

from feedback.site.settings import *  # noqa: E402, F403
from feedback.site.settings import DATABASES  # noqa: E402

if "sqlite" in DATABASES["default"]["ENGINE"]:
    # A file, as in production: threads lock a database in memory quite differently.
    DATABASES["default"]["TEST"] = {"NAME": f"{_folder}/test.sqlite3"}
    # Tests of a crash start desks of their own, so no commit here need wait for the disk.
    DATABASES["default"]["OPTIONS"]["init_command"] += "; PRAGMA synchronous=OFF"
else:
    # So that two runs can share a server.
    DATABASES["default"]["TEST"] = {"NAME": f"desk_tests_{os.getpid()}"}
    DATABASES["default"]["OPTIONS"].setdefault("options", "-c synchronous_commit=off")

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
