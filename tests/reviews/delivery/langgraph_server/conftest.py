import json
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from feedback.outbound import addresses
from tests.reviews.delivery.langgraph_server.dev_server import Caller, dev_server, with_test_graphs
from tests.reviews.delivery.langgraph_server.stored import Stored


def pytest_itemcollected(item):
    """One worker takes the whole folder, so that LangGraph Server starts once."""
    item.add_marker(pytest.mark.xdist_group("langgraph_server"))


@pytest.fixture
def loopback_allowed(settings):
    settings.PRIVATE_HOSTS = ["127.0.0.1"]


@pytest.fixture
def names(monkeypatch):
    """What each host resolves to. No other name resolves, and no real resolver is asked."""
    known = {"127.0.0.1": ["127.0.0.1"]}

    def resolve(host, port):
        if host not in known:
            raise OSError
        return known[host]

    monkeypatch.setattr(addresses, "resolve", resolve)
    return known


class Canned(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.server.calls.append(self.headers)
        status, body, headers = self.server.reply
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.server.may_reply.wait()
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def canned():
    """Starts servers on loopback that give one reply, and keep the headers of each call."""

    def start(body=(), status=200, tls=None, **headers):
        server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Canned))
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.calls, server.reply = [], (status, body, headers)
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.may_reply = threading.Event()
        server.may_reply.set()
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        stack.callback(server.shutdown)
        stack.callback(server.may_reply.set)
        return server

    with ExitStack() as stack:
        yield start


# Not for the session: the server polls its queue, which would slow all later tests.
@pytest.fixture(scope="package")
def langgraph_dev(tmp_path_factory):
    folder = with_test_graphs(tmp_path_factory.mktemp("langgraph-dev"))
    with dev_server(folder) as url:
        yield url, folder


@pytest.fixture
def app(langgraph_dev):
    caller = Caller(*langgraph_dev)
    with caller.sdk:
        yield caller


@pytest.fixture
def server(project, app, loopback_allowed):
    return Stored(project, app.url, key=app.key)
