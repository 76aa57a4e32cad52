"""`python -m feedback.client.mcp --name NAME -- COMMAND...`"""

import asyncio
import importlib.metadata
import logging
import os
import sys
from typing import NoReturn

from feedback.client.connection import Address
from feedback.client.errors import DeskError, Misconfigured
from feedback.client.mcp.options import Options, read_options

_HOW_TO_INSTALL = (
    "The MCP gateway needs version 2 of the `mcp` package, which the extra `mcp` installs. In a "
    "clone of Feedback Desk, run: {python} -m pip install './feedback/client[mcp]'"
)


def main() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    try:
        options = read_options(sys.argv[1:])
        _require_the_extra()
        Address.resolve()
        asyncio.run(_serve(options))
    except DeskError as error:
        sys.exit(error.detail)
    except KeyboardInterrupt:
        sys.exit(130)


def _require_the_extra() -> None:
    try:
        version = importlib.metadata.version("mcp")
    except importlib.metadata.PackageNotFoundError:
        version = ""
    if not version.startswith("2."):
        raise Misconfigured(_HOW_TO_INSTALL.format(python=sys.executable))


async def _serve(options: Options) -> NoReturn:
    # These are imported here, because they need the extra.
    if options.listener:
        from feedback.client.mcp.web import serve_http

        status = await serve_http(options, options.listener)
    else:
        from feedback.client.mcp.stdio import serve_stdio

        status = await serve_stdio(options)
    # A normal exit would wait for the thread that reads stdin, which cannot be interrupted.
    sys.stderr.flush()
    os._exit(status)


if __name__ == "__main__":
    main()
