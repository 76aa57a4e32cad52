"""A reverse proxy on loopback that puts a desk under a path, as a site's own proxy would."""

import socket
import socketserver
import threading
from contextlib import suppress

from tests.support.processes import free_port

BASE = "/desk"


class _Forwarder(socketserver.StreamRequestHandler):
    rbufsize = 0

    def handle(self):
        proxy = self.server
        if not (first := self.rfile.readline().decode()):
            return
        method, path, version = first.split()
        headers = [line.decode() for line in iter(self._header, b"")]
        if path.partition("?")[0] != BASE and not path.startswith(f"{BASE}/"):
            proxy.strays.append(path)
            self.wfile.write(b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n")
            return
        if proxy.strips:  # Such a proxy, left to its defaults, also names the upstream as the host.
            path = "/" + path.removeprefix(BASE).removeprefix("/")
            headers = [*_without("host", headers), f"Host: 127.0.0.1:{proxy.upstream}"]
        if not any(line.lower().startswith("upgrade:") for line in headers):
            headers = [*_without("connection", headers), "Connection: close"]
        with socket.create_connection(("127.0.0.1", proxy.upstream)) as desk:
            desk.sendall("\r\n".join([f"{method} {path} {version}", *headers, "", ""]).encode())
            threading.Thread(target=_pipe, args=(self.connection, desk), daemon=True).start()
            _pipe(desk, self.connection)

    def _header(self):
        return self.rfile.readline().strip()


def _without(name, headers):
    return [line for line in headers if not line.lower().startswith(f"{name}:")]


def _pipe(source, sink):
    with suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)


class Proxy(socketserver.ThreadingTCPServer):
    """`strays` are the paths asked for outside the desk's own. `strips` can change at any time."""

    daemon_threads = True
    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", free_port()), _Forwarder)
        self.origin = f"http://localhost:{self.server_address[1]}"
        self.url = f"{self.origin}{BASE}"
        self.upstream, self.strips, self.strays = None, False, []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
