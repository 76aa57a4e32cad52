"""`langgraph dev` on loopback, and one caller's threads on it."""

import json
import shutil
import uuid
from contextlib import contextmanager
from pathlib import Path

import httpx
from langgraph_sdk import get_sync_client

from tests.agents.common import effects_in
from tests.environments.builds import up_to_date
from tests.support.processes import Process, clean_environment, free_port
from tests.support.waits import eventually

INSIDE = Path(__file__).parent / "inside"
GRAPHS = (
    *("simple", "refunds", "twice", "anything", "tenants", "parallel", "nested", "routed"),
    *("stopped", "batched", "per_call", "renamed", "with_files"),
    *("settings", "half_broken", "skipping", "drifting", "many", "own_format"),
    *("batched_inside", "per_call_inside", "batched_in_tool", "per_call_in_tool"),
)
OFFLINE = {
    "LANGGRAPH_CLI_NO_ANALYTICS": "1",
    "LANGGRAPH_NO_VERSION_CHECK": "true",
    "LANGSMITH_TRACING": "false",
}


def with_test_graphs(folder):
    shutil.copytree(INSIDE, folder, dirs_exist_ok=True)
    graphs = {name: f"./graphs.py:{name}" for name in GRAPHS}
    config = {"dependencies": ["."], "graphs": graphs, "auth": {"path": "./auth.py:auth"}}
    config["http"] = {"configurable_headers": {"includes": ["x-region"]}}
    config["webhooks"] = {"url": {"disable_loopback": False, "require_https": False}}
    (folder / "langgraph.json").write_text(json.dumps(config))
    return folder


@contextmanager
def dev_server(folder):
    """The URL of a server for the `langgraph.json` in a folder."""
    port = free_port()
    flags = ["--host", "127.0.0.1", "--port", port, "--no-browser", "--no-reload"]
    command = [up_to_date("langgraph-server") / "langgraph", "dev", *flags, "--allow-blocking"]
    env = clean_environment(AGENT_DIR=folder, **OFFLINE)
    env = {name: value for name, value in env.items() if not name.endswith("_API_KEY")}
    with Process(command, env=env, cwd=folder) as process:
        url = f"http://127.0.0.1:{port}"
        eventually(lambda: _is_up(url) or not process.running, timeout=90)
        assert process.running, process.output
        yield url


def _is_up(url):
    try:
        return httpx.get(f"{url}/ok").is_success
    except httpx.TransportError:
        return False


def chat(*calls):
    """Input for a scripted agent. A number is a refund, and a pair is a tool with arguments."""
    pairs = [("refund", {"amount": each}) if isinstance(each, int) else each for each in calls]
    made = [{"name": name, "args": args, "id": f"call-{n}"} for n, (name, args) in enumerate(pairs)]
    return {"messages": [{"role": "user", "content": json.dumps(made)}]}


class Caller:
    """The application that starts runs. Its key is its own, so it shares no thread."""

    def __init__(self, url, folder, role=""):
        self.url, self.folder, self.key = url, folder, f"good-{uuid.uuid4().hex}{role}"
        self.sdk = get_sync_client(url=url, api_key=self.key)

    def thread(self, graph, thread_id=None):
        return RemoteThread(self, graph, thread_id or self.sdk.threads.create()["thread_id"])

    def pause(self, graph, state=None, **options):
        thread = self.thread(graph)
        thread.run(input=state or {"answer": None}, **options)
        return thread


class RemoteThread:
    def __init__(self, caller, graph, thread_id):
        self._caller, self._sdk, self._graph, self.id = caller, caller.sdk, graph, thread_id

    def start(self, **options):
        return self._sdk.runs.create(self.id, self._graph, **options)

    def run(self, **options):
        self.start(**options)
        self.settle()

    def settle(self):
        eventually(lambda: all(r["status"] not in {"pending", "running"} for r in self.runs))

    def switch(self, name):
        return self._caller.folder / f"{self.id}.{name}"

    @property
    def runs(self):
        return self._sdk.runs.list(self.id)

    @property
    def state(self):
        return self._sdk.threads.get_state(self.id)

    @property
    def effects(self):
        effects = effects_in(self._caller.folder, thread=self.id)
        return [{k: v for k, v in effect.items() if k != "thread"} for effect in effects]
