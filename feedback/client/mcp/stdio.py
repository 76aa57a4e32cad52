"""Serving one client over stdin and stdout."""

import asyncio
import logging
import os
import signal
import socket
import subprocess
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage
from mcp_types import INVALID_REQUEST, jsonrpc_message_adapter
from pydantic import ValidationError

from feedback.client.documents import digest_of
from feedback.client.mcp.messages import Caller, Message, Session, as_message, error, reply_to
from feedback.client.mcp.options import Options
from feedback.client.mcp.relay import NO_BATCHES, Gateway, Relay

logger = logging.getLogger(__name__)

#: Clients kill a server a few seconds after they have closed its stdin.
_DRAIN_SECONDS = 1.5
#: The loop keeps only weak references to its tasks, and these must last until the process exits.
_pumps: list["asyncio.Task[None]"] = []


async def serve_stdio(options: Options) -> int:
    """Returns the exit status, once the client or the server has gone."""
    loop, gateway = asyncio.get_running_loop(), Gateway(options)
    outbox: asyncio.Queue[Message] = asyncio.Queue()
    relay, told_to_stop = gateway.connect(outbox.put_nowait), asyncio.Event()
    with suppress(NotImplementedError):  # Windows has no such handlers.
        for number in (signal.SIGINT, signal.SIGTERM):
            loop.add_signal_handler(number, told_to_stop.set)
    session = Session(options.session, True) if options.session else Session(_clients_session())
    _pumps.append(asyncio.create_task(_pump(relay, session, outbox, told_to_stop)))
    stopping = asyncio.create_task(told_to_stop.wait())
    ends: list[asyncio.Future[Any]] = [*_pumps, stopping, relay.upstream.ended]
    await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
    if has_failed := relay.upstream.ended.done():
        logger.error("%s", relay.upstream.ended.result())
    await gateway.close(_DRAIN_SECONDS)
    with suppress(TimeoutError):
        await asyncio.wait_for(outbox.join(), _DRAIN_SECONDS)
    await asyncio.sleep(0.05)  # The transport's own thread writes the last line.
    return int(has_failed)


async def _pump(
    relay: Relay, session: Session, outbox: "asyncio.Queue[Message]", told_to_stop: asyncio.Event
) -> None:
    async def read(reading: Any) -> None:
        async for item in reading:
            if isinstance(item, Exception):
                if _was_a_batch(item):
                    outbox.put_nowait(reply_to(None, error(INVALID_REQUEST, NO_BATCHES)))
            elif "method" in (message := as_message(item.message)) and "id" in message:
                relay.start(Caller(message, outbox.put_nowait, session))
            else:
                relay.take(message)

    # From here on, whatever else this process prints goes to stderr.
    async with stdio_server() as (reading, writing):
        _pumps.append(reader := asyncio.create_task(read(reading)))
        reader.add_done_callback(lambda _: told_to_stop.set())
        while True:
            message = await outbox.get()
            await writing.send(SessionMessage(jsonrpc_message_adapter.validate_python(message)))
            outbox.task_done()


def _was_a_batch(failure: Exception) -> bool:
    """The transport answers other faulty requests itself."""
    return isinstance(failure, ValidationError) and all(
        isinstance(fault["input"], list) and len(fault["loc"]) == 1 for fault in failure.errors()
    )


def _clients_session() -> str:
    """An id for the process that started the gateway.

    So a grant outlasts a restart of the gateway, and ends with the client program.
    """
    parent = os.getppid()
    # Process 1 stands for no client in particular: it is an orphan's parent, or a container's init.
    started = _start_of(parent) if parent > 1 else ""
    return digest_of([socket.gethostname(), parent, started or uuid.uuid4().hex])[:16]


def _start_of(process_id: int) -> str:
    """Process ids are reused, so a process is known by its id and the time when it started."""
    with suppress(OSError, IndexError):
        ticks = Path(f"/proc/{process_id}/stat").read_text().rpartition(")")[2].split()[19]
        return f"{Path('/proc/sys/kernel/random/boot_id').read_text()} {ticks}"
    with suppress(OSError, subprocess.SubprocessError):
        command = ["/bin/ps", "-o", "lstart=", "-p", str(process_id)]
        return subprocess.check_output(command, stdin=subprocess.DEVNULL, text=True).strip()  # noqa: S603
    return ""
