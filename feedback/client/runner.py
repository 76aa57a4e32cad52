"""`python -m feedback.client.runner`: resume graphs and flows in the agent's own environment."""

import argparse
import logging
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from feedback.client.errors import DeskError, Misconfigured
from feedback.client.frameworks import FRAMEWORKS, Target, add_target_flags
from feedback.client.resuming.resumer import Runner
from feedback.client.threads import desk_of

__all__ = ["main"]


def main() -> None:
    arguments = _parse_arguments()
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    try:
        _run(arguments)
    except DeskError as error:
        sys.exit(error.detail)


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m feedback.client.runner",
        description="Deliver reviewers' answers. Reads FEEDBACK_URL and FEEDBACK_API_KEY.",
    )
    add_target_flags(parser, FRAMEWORKS, "name=module:attr or name=path.py:attr")
    add = parser.add_argument
    add(
        "--concurrency", type=int, default=4, help="resumes at once, for each; default: %(default)s"
    )
    add("--health-port", type=int, help="answer health checks on this port: 200, or 503 and why")
    add("--health-host", default="127.0.0.1", help="default: %(default)s")
    add("--drain-seconds", type=float, default=30, help="after SIGTERM; default: %(default)s")
    arguments = parser.parse_args()
    if not arguments.targets:
        flags = " or ".join(framework.flag for framework in FRAMEWORKS)
        parser.error(f"name something to resume, with {flags}")
    if arguments.concurrency < 1:
        parser.error("--concurrency must be at least 1")
    return arguments


def _run(arguments: argparse.Namespace) -> None:
    desk, told_to_stop = desk_of(None), threading.Event()
    with ExitStack() as stack:
        _check_specs(arguments.targets)
        targets = [stack.enter_context(target.open()) for target in arguments.targets]
        runner = Runner(desk, targets, concurrency=arguments.concurrency)
        if arguments.health_port is not None:
            stack.enter_context(_health_check(runner, arguments.health_host, arguments.health_port))
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: told_to_stop.set())
        runner.start()
        names = ", ".join(target.options.name for target in targets)
        print(f"The runner is running, for {names}.", flush=True)  # noqa: T201
        told_to_stop.wait()
        if not runner.drain(arguments.drain_seconds):
            # A stuck run would block a normal exit too. Its lease lapses, and another resumer takes
            # over.
            logging.getLogger(__name__).error("Stopping with a run still under way.")
            os._exit(1)


def _check_specs(targets: list[Target]) -> None:
    specs = [target.spec for target in targets]
    if project := next((spec.project for spec in specs if spec.project), None):
        raise Misconfigured(f"Leave out {project}/ here: a runner's project is its key's.")
    names = [spec.name for spec in specs]
    if repeated := next((name for name in names if names.count(name) > 1), None):
        raise Misconfigured(f"{repeated!r} is named twice. Each graph and flow needs its own name.")


@contextmanager
def _health_check(runner: Runner, host: str, port: int) -> Iterator[None]:
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            problem = runner.problem
            self.send_response(HTTPStatus.SERVICE_UNAVAILABLE if problem else HTTPStatus.OK)
            self.send_header("Content-Type", "text/plain; charset=utf-8")
            self.end_headers()
            self.wfile.write(f"{problem or 'ok'}\n".encode())

        def log_message(self, *_: Any) -> None:
            """Probes come every few seconds, and would drown the log."""

    try:
        server = ThreadingHTTPServer((host, port), Handler)
    except OSError as error:
        raise Misconfigured(f"Cannot answer health checks on {host}:{port}: {error}") from None
    with server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()


if __name__ == "__main__":
    main()
