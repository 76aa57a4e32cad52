"""The machine of someone who has just cloned the project."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support.processes import ROOT, clean_environment

UV = shutil.which("uv") or ROOT / ".tools/bin/uv"


def newcomers_environment(folder, **extra):
    """Its `python3` is 3.11, as on Debian 12. A newer one comes later, so none is downloaded."""
    old = folder / "python3.11"
    subprocess.run([UV, "venv", "--quiet", "--seed", "--python", "3.11", old], cwd="/", check=True)
    theirs = [
        each for each in os.environ["PATH"].split(os.pathsep) if not each.startswith(str(ROOT))
    ]
    path = [str(old / "bin"), str(Path(sys.executable).resolve().parent), *theirs]
    env = clean_environment(PATH=os.pathsep.join(path), **extra)
    env.pop("UV_PYTHON", None)
    return {name: value for name, value in env.items() if not name.startswith(("MAKE", "VIRTUAL"))}
