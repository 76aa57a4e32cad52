"""Loading the settings without what that usually makes, and past each one that is refused."""

import importlib
import os
import re
import shutil
import sys
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import django

from feedback.domain.findings import Finding, fault, ok
from feedback.site.storage.read_only import make_read_only

_SETTINGS = "feedback.site.settings"


@dataclass
class Loaded:
    findings: list[Finding] = field(default_factory=list)
    #: Without their prefix. The checks go on as if these were not set.
    refused: set[str] = field(default_factory=set)
    is_usable: bool = False


def load_settings(folder: Path, stand_in: Path) -> Loaded:
    """The folder, secret and empty database that a first start makes all go in `stand_in`."""
    for name in ("secret_key", "address"):
        with suppress(OSError):
            shutil.copy(folder / name, stand_in)
    os.environ |= {"FEEDBACK_DATA_DIR": str(stand_in), "DJANGO_SETTINGS_MODULE": _SETTINGS}
    loaded = Loaded()
    try:
        database = _import_settings(loaded).DATABASES["default"]
        if Path(database["NAME"]).parent == stand_in.resolve():
            database["NAME"] = str(folder / Path(database["NAME"]).name)
        make_read_only(database)
        django.setup()
    except Exception as error:
        loaded.findings.append(fault(str(error), "Correct that. The other checks depend on it."))
        return loaded
    return Loaded(loaded.findings or [ok("Each is well formed.")], loaded.refused, is_usable=True)


def _import_settings(loaded: Loaded) -> Any:
    while True:
        before = set(sys.modules)
        try:
            return importlib.import_module(_SETTINGS)
        except Exception as error:
            named = re.search(r"FEEDBACK_(\w+)", str(error))
            if named is None or named[1] == "DATA_DIR" or os.environ.pop(named[0], None) is None:
                raise
            loaded.refused.add(named[1])
            loaded.findings.append(fault(str(error), f"Correct {named[0]}, or unset it."))
        for name in set(sys.modules) - before:
            if name.startswith("feedback."):
                del sys.modules[name]
                with suppress(AttributeError, KeyError):
                    delattr(sys.modules[name.rpartition(".")[0]], name.rpartition(".")[2])
