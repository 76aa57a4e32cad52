"""A port on loopback in front of a desk, for outages that cost no restart."""

import socket
import socketserver
import threading
from contextlib import suppress


class _Passage(socketserver.BaseRequestHandler):
    def handle(self):
        door, caller = self.server, self.request
        door.callers.append(caller)
        with suppress(OSError):
            if door.state == "open":
                with socket.create_connection(("127.0.0.1", door.upstream)) as desk:
                    threading.Thread(target=_pipe, args=(caller, desk), daemon=True).start()
                    _pipe(desk, caller)
            while door.state == "hanging" and caller.recv(65536):
                pass


def _pipe(source, sink):
    with suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)


class Door(socketserver.ThreadingTCPServer):
    """It starts shut, hanging up on each caller."""

    daemon_threads = True

    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), _Passage)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.upstream, self.state, self.callers = upstream, "shut", []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def open(self):
        self.state = "open"
        return self

    def hang(self):
        """Take calls, and never answer."""
        self.state = "hanging"

    def cut(self):
        """Break every connection, in the middle of whatever it carries."""
        while self.callers:
            with suppress(OSError):
                self.callers.pop().shutdown(socket.SHUT_RDWR)

    def __exit__(self, *_):
        self.shutdown()
        self.cut()
        self.server_close()
