"""The environments of `environments.mk`, brought up to date before a test uses one."""

import subprocess

from filelock import FileLock

from tests.support.processes import ROOT


def up_to_date(name):
    """The environment's `bin` folder, with the client in it as the source has it now."""
    folder = ROOT / f".venv-{name}"
    command = ["make", "--file", "tests/environments/environments.mk", f"{folder.name}/installed"]
    with FileLock(ROOT / ".venv" / f"{name}.lock"):
        subprocess.run(command, cwd=ROOT, check=True)
    return folder / "bin"
