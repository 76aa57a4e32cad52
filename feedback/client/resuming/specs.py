"""`[project/]name=module:attr`: finding the code that a command line names."""

import importlib
import importlib.util
import re
import sys
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from types import ModuleType
from typing import Any, Self

from feedback.client.errors import Misconfigured
from feedback.client.resuming.resumer import Resumable

_SPEC = re.compile(r"(?:(?P<project>[^/=]+)/)?(?P<name>[^=]+)=(?P<module>.+):(?P<attribute>[\w.]+)")


@dataclass(frozen=True)
class Spec:
    project: str | None
    name: str
    module: str
    attribute: str

    @classmethod
    def parse(cls, text: str) -> Self:
        if not (match := _SPEC.fullmatch(text)):
            raise Misconfigured(
                f"{text!r} is not of the form name=module:attr or name=path.py:attr, "
                "as in refunds=app:agent."
            )
        return cls(**match.groupdict())

    def load(self) -> Any:
        module = (
            _from_file(Path(self.module)) if self.module.endswith(".py") else _named(self.module)
        )
        try:
            return reduce(getattr, self.attribute.split("."), module)
        except AttributeError:
            raise Misconfigured(f"{self.module} has nothing named {self.attribute!r}.") from None


def open_graph(spec: Spec) -> AbstractContextManager[Resumable]:
    """LangGraph is imported only here, so a process with no graph does without it."""
    from feedback.client.langgraph.loading import kept_open

    return kept_open(spec.load(), name=spec.name)


def _search(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))


def _named(name: str) -> ModuleType:
    _search(Path.cwd())
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if error.name is None or not f"{name}.".startswith(f"{error.name}."):
            raise
        raise Misconfigured(f"There is no module {name!r} in {Path.cwd()} or installed.") from None


def _from_file(path: Path) -> ModuleType:
    """Imported under the file's own name, by which checkpoints refer to the classes in it."""
    path = path.resolve()
    if not path.is_file():
        raise Misconfigured(f"There is no file {path}.")
    _search(path.parent)
    name = path.stem
    if (taken := sys.modules.get(name)) is not None:
        if getattr(taken, "__file__", None) == str(path):
            return taken
        name = f"{name}_{len(sys.modules)}"
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None:
        raise Misconfigured(f"{path} cannot be imported.")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
