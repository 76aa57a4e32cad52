"""The samples in the client's pages, run in order."""

import re

import pytest

from feedback.domain.actors import SCOPES
from tests.support.processes import ROOT


@pytest.mark.parametrize("page", ["client.md", "capture.md"])
def test_a_pages_samples_run(desk, page):
    if hasattr(desk, "project"):
        desk._connection._http = desk.project.key(SCOPES)
    samples = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)

    exec(compile("\n".join(samples), page, "exec"), {"__name__": "sample"})

    assert desk.events
