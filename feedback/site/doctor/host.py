"""Checks of the machine and the Python environment. They need no settings."""

import os
import shutil
import stat
import sys
from collections.abc import Iterator, Sequence
from importlib import metadata
from importlib.machinery import PathFinder
from pathlib import Path

from feedback.domain.findings import Finding, fault, ok, warning
from feedback.site import DEFAULT_DATA_DIR

_SERVER, _CLIENT = "feedback-desk", "feedback-desk-client"
_OUR_MODULES = ("feedback", "reviews", "notifications")
_MEGABYTE = 2**20
_TOO_LITTLE, _LITTLE = 100 * _MEGABYTE, 1024 * _MEGABYTE


def data_folder() -> Path:
    given = os.environ.get("FEEDBACK_DATA_DIR", "").strip() or DEFAULT_DATA_DIR
    return Path(given).expanduser().resolve()


def wheels() -> Iterator[Finding]:
    if next(iter(metadata.distributions(name=_CLIENT)), None):
        yield fault(
            f"Both {_SERVER} and {_CLIENT} are installed, and each overwrites the other's files.",
            f"Uninstall both, and install {_SERVER} alone: it contains the client.",
        )
    else:
        yield ok(f"{_SERVER} {metadata.version(_SERVER)} on Python {sys.version.split()[0]}.")


def shadows(graphs: Sequence[str]) -> Iterator[Finding]:
    """Find modules named like the desk's own. A process can import only one of the two."""
    files = (spec.partition("=")[2].rpartition(":")[0] for spec in graphs)
    beside_graphs = [Path(file).parent for file in files if file.endswith(".py")]
    folders = {folder.resolve() for folder in (Path.cwd(), *beside_graphs, *map(Path, sys.path))}
    clashes = [
        (name, path)
        for folder in sorted(folders)
        for name in _OUR_MODULES
        if not (folder / "feedback/site/cli.py").exists() and (path := _module_in(folder, name))
    ]
    for name, path in clashes:
        yield fault(
            f"{path} has the same name as the desk's own `{name}`, and one hides the other.",
            "Rename it, or move it into a package of yours.",
        )
    if not clashes:
        yield ok(f"Nothing else is called {', '.join(_OUR_MODULES)}.")


def _module_in(folder: Path, name: str) -> Path | None:
    spec = PathFinder.find_spec(name, [str(folder)])
    if spec is not None and spec.origin:
        return Path(spec.origin)
    # A folder with no `__init__.py` counts only if it holds code.
    return folder / name if spec is not None and any((folder / name).glob("*.py")) else None


def permissions(folder: Path) -> Iterator[Finding]:
    nearest = _nearest(folder)
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        cure = "Give it to the user that runs the desk, or set FEEDBACK_DATA_DIR to another."
        yield fault(f"{nearest} is not a folder that this user can write to.", cure)
    elif nearest != folder:
        yield ok(f"{folder} will be made by the first start.")
    else:
        private = [file for name in ("secret_key", "desk.sqlite3*") for file in folder.glob(name)]
        yield from [each for file in private for each in _exposure(file)] or [ok(f"{folder}")]


def _exposure(file: Path) -> Iterator[Finding]:
    if not os.access(file, os.R_OK | os.W_OK):
        yield fault(f"This user cannot use {file}.", "Give it to the user that runs the desk.")
    elif file.stat().st_mode & stat.S_IROTH and file.parent.stat().st_mode & stat.S_IXOTH:
        yield fault(f"Every user of this machine can read {file}.", f"Run `chmod 600 {file}`.")


def disk_space(folder: Path) -> Iterator[Finding]:
    free = shutil.disk_usage(_nearest(folder)).free
    said = f"{free // _MEGABYTE:,} MB are free for the data folder."
    if free >= _LITTLE:
        yield ok(said)
    else:
        verdict = fault if free < _TOO_LITTLE else warning
        yield verdict(said, "Make room. On a full disk, an embedded desk refuses every write.")


def _nearest(folder: Path) -> Path:
    return next(each for each in (folder, *folder.parents) if os.path.lexists(each))
