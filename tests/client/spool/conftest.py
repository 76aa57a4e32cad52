import shutil

import pytest

from feedback.client.spool import attempts, sender


@pytest.fixture(autouse=True)
def spool_dir(tmp_path, monkeypatch):
    """Tries follow each other quickly, and no sender has anything left to do after the test."""
    monkeypatch.setenv("FEEDBACK_SPOOL_DIR", str(tmp_path / "spool"))
    monkeypatch.setattr(attempts, "FIRST_RETRY_SECONDS", 0.002)
    monkeypatch.setattr(sender, "LONGEST_PAUSE_SECONDS", 0.2)
    yield tmp_path / "spool"
    shutil.rmtree(tmp_path / "spool", ignore_errors=True)
