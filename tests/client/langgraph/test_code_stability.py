"""A pause and its delivery are made by different processes, which must agree on the digests."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from feedback.client.langgraph.code import code_behind
from tests.agents import syntax_sample

ROOT = Path(__file__).parents[3]
#: As Python 3.11 to 3.14 all give them. Paused threads keep digests, so a change to these
#: holds every rejection that is waiting when a user upgrades.
RECORDED = {
    "Band.high": "e5755f3ea784",
    "COUNTRIES": "93907e115dd9",
    "LIMIT": "7d79ed93fd6c",
    "Policy.__call__": "f54a512998ba",
    "Policy.ceiling": "d6328a823791",
    "Policy.factor": "013712e13413",
    "Tier.GOLD": "f029cd44720b",
    "WINDOW": "d2ceba8cf129",
    "large": "8367e95548e3",
    "logged.wrapper": "768ab891fdd0",
    "lookup": "80ffa9893bc9",
    "refund": "75d59639faf6",
    "small": "9506d5661f71",
}


def test_the_digests_are_the_recorded_ones():
    assert code_behind(syntax_sample.graph, ["refund"]) == RECORDED


@pytest.mark.lengthy
@pytest.mark.parametrize(
    ("seed", "arguments"),
    [
        ("1", [syntax_sample.__file__]),
        ("2", ["-c", "from tests.agents.syntax_sample import report; report()"]),
    ],
    ids=["main", "imported"],
)
def test_another_process_agrees(seed, arguments):
    environment = os.environ | {"PYTHONHASHSEED": seed, "PYTHONPATH": str(ROOT)}

    printed = subprocess.check_output([sys.executable, *arguments], env=environment)

    assert json.loads(printed) == RECORDED


@pytest.mark.packaging
def test_another_version_of_python_agrees(tmp_path):
    uv = shutil.which("uv") or ROOT / ".tools/bin/uv"
    version = "3.13" if sys.version_info[:2] == (3, 12) else "3.12"
    # uv fetches one unless it finds one, and it does not look among pyenv's.
    installed = next(Path.home().glob(f".pyenv/versions/{version}.*/bin/python"), version)
    pins = ("--constraint", ROOT / "requirements.txt")
    subprocess.run([uv, "venv", "--python", installed, tmp_path], check=True)
    subprocess.run([uv, "pip", "install", "--python", tmp_path, *pins, "langgraph"], check=True)

    printed = subprocess.check_output(
        [tmp_path / "bin/python", syntax_sample.__file__], env={"PYTHONPATH": ROOT}
    )

    assert json.loads(printed) == RECORDED
