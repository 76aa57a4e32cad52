"""A database's settings, changed so that it cannot be written to. This needs no Django."""

from pathlib import Path
from typing import Any

_PATIENCE_SECONDS = 3


def make_read_only(database: dict[str, Any]) -> None:
    options = database["OPTIONS"]
    if "sqlite" in database["ENGINE"]:
        file = Path(database["NAME"]).resolve()
        # A connection that may not write would leave behind a write-ahead log of its own making.
        mode = "ro" if file.with_name(f"{file.name}-wal").exists() else "rw"
        database |= {"FILE": file, "NAME": f"{file.as_uri()}?mode={mode}"}
        options["init_command"] = "PRAGMA query_only=ON"
    else:
        # A pool would hide why it cannot connect, and take its time about it.
        del options["pool"]
        options["connect_timeout"] = _PATIENCE_SECONDS
        database["PARAMETERS"]["default_transaction_read_only"] = "on"
