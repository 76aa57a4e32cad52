"""A server, through `langgraph-sdk`. Only a worker that has a server to contact imports this."""

from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from typing import Any

import httpx
from langgraph_sdk.client import SyncLangGraphClient

from feedback.client.documents import plain_text
from feedback.client.errors import DeskError, Unavailable
from feedback.client.masks import MASK
from feedback.client.wire import limits
from feedback.outbound.transport import GuardedTransport
from reviews.delivery.langgraph_server.models import Server, key_of
from reviews.delivery.langgraph_server.replies import (
    ListedThread,
    RemoteRun,
    RemoteState,
    RemoteThread,
)

_KEY_HEADER = "x-api-key"
_REPLY_SECONDS = 20.0
# A thread's state repeats a pause, with its files in base64, for the task and for each subgraph.
_LARGEST_REPLY_BYTES = 32 * 1024 * 1024 + 4 * limits.MAX_ATTACHMENT_TOTAL_BYTES


THREADS_A_PAGE = 100
_MOST_THREADS = 100_000
_MOST_FAILED_THREADS = 2000
_RUNS_A_PAGE = 20
_MOST_RUNS = 1000


class ServerError(DeskError):
    code, title = "server-error", "A LangGraph Server failed"

    def __init__(self, detail: str, http_status: int | None = None) -> None:
        super().__init__(detail)
        self.http_status = http_status


@contextmanager
def connected(server: Server) -> Iterator["Remote"]:
    key = key_of(server)
    # Not `get_sync_client`, which falls back on LANGSMITH_API_KEY and takes no transport.
    with SyncLangGraphClient(_client_for(server.url, key)) as sdk:
        yield Remote(sdk, key)


class Remote:
    def __init__(self, sdk: SyncLangGraphClient, key: str | None) -> None:
        self._sdk, self._key = sdk, key

    def waiting_threads(self) -> Iterator[list[ListedThread]]:
        """Yield pages of threads. A thread that slips between pages is found by the next scan."""
        listed = 0
        for page in self._pages(_MOST_THREADS, "interrupted", "thread_id", "asc"):
            listed += len(page)
            yield page
        if listed >= _MOST_THREADS:
            raise ServerError(f"The server lists more than {_MOST_THREADS} interrupted threads.")
        # A failed thread may have a paused branch. Failed threads pile up, so only recent ones are
        # read.
        yield from self._pages(_MOST_FAILED_THREADS, "error", "updated_at", "desc")

    def _pages(
        self, most: int, status: Any, sort_by: Any, order: Any
    ) -> Iterator[list[ListedThread]]:
        for offset in range(0, most, THREADS_A_PAGE):
            with self._explained():
                found = self._sdk.threads.search(
                    status=status,
                    select=["thread_id", "updated_at"],
                    sort_by=sort_by,
                    sort_order=order,
                    limit=THREADS_A_PAGE,
                    offset=offset,
                )
                page = [ListedThread.model_validate(each) for each in _as_list(found)]
            yield page
            if len(page) < THREADS_A_PAGE:
                return

    def thread(self, thread_id: str) -> RemoteThread | None:
        try:
            with self._explained():
                return RemoteThread.model_validate(self._sdk.threads.get(thread_id))
        except ServerError as error:
            if error.http_status == HTTPStatus.NOT_FOUND:
                return None
            raise

    def state(
        self, thread_id: str, checkpoint: Any = None, *, subgraphs: bool = False
    ) -> RemoteState:
        with self._explained():
            found = self._sdk.threads.get_state(thread_id, checkpoint, subgraphs=subgraphs)
            return RemoteState.model_validate(found)

    def latest(self, thread_id: str, namespace: str) -> RemoteState:
        """The latest state of a subgraph, even a finished one.

        An empty namespace means the graph.
        """
        return self.state(thread_id, {"checkpoint_ns": namespace} if namespace else None)

    def update(self, thread_id: str, on: RemoteState, values: Any, *, as_node: str) -> None:
        """Update exactly this checkpoint.

        On a later one, the update might skip another question.
        """
        checkpoint: Any = on.checkpoint
        with self._explained():
            self._sdk.threads.update_state(
                thread_id, values, as_node=as_node, checkpoint=checkpoint
            )

    def context_fields(self, assistant_id: str) -> set[str]:
        """Empty if the graph has no schema for its context, or the key may not read it."""
        try:
            with self._explained():
                schema = self._sdk.assistants.get_schemas(assistant_id).get("context_schema")
        except ServerError as error:
            if error.http_status in {HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND}:
                return set()
            raise
        return set((schema or {}).get("properties", ()))

    def runs(self, thread_id: str) -> Iterator[RemoteRun]:
        """Newest first, fetched as they are needed."""
        for offset in range(0, _MOST_RUNS, _RUNS_A_PAGE):
            with self._explained():
                found = self._sdk.runs.list(thread_id, limit=_RUNS_A_PAGE, offset=offset)
                page = [RemoteRun.model_validate(each) for each in _as_list(found)]
            yield from page
            if len(page) < _RUNS_A_PAGE:
                return

    def run(self, thread_id: str, run_id: str) -> RemoteRun:
        with self._explained():
            return RemoteRun.model_validate(self._sdk.runs.get(thread_id, run_id))

    def start(self, thread_id: str, assistant_id: str, **options: Any) -> RemoteRun:
        """Start a run unless the thread is busy. A queued resume could answer the next question."""
        with self._explained():
            run = self._sdk.runs.create(
                thread_id, assistant_id, multitask_strategy="reject", durability="sync", **options
            )
            return RemoteRun.model_validate(run)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """Reword errors for the console. The original is not chained, as it may quote the key."""
        try:
            yield
        except httpx.HTTPStatusError as error:
            raise ServerError(self._refusal(error), error.response.status_code) from None
        except httpx.TransportError as error:
            cause = self._quoted(str(error) or type(error).__name__)
            raise ServerError(f"The server cannot be reached ({cause}).") from None
        except ValueError:
            raise ServerError("It does not answer as a LangGraph Server does.") from None

    def _refusal(self, error: httpx.HTTPStatusError) -> str:
        status = error.response.status_code
        if status in {HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN}:
            return f"The server {'refuses the' if self._key else 'wants a'} key ({status})."
        return f"The server answered {status}: {self._quoted(str(error))}"

    def _quoted(self, said: str) -> str:
        return plain_text(said.replace(self._key, MASK) if self._key else said, longest=300)


def _as_list(reply: Any) -> list[Any]:
    """A reply that is no list must not be taken for a server with no threads."""
    if not isinstance(reply, list):
        raise ValueError
    return reply


def _client_for(url: str, key: str | None) -> httpx.Client:
    """An HTTP client that follows no redirect, and takes nothing from the environment."""
    return httpx.Client(
        base_url=url,
        headers={"Accept-Encoding": "identity"} | ({_KEY_HEADER: key} if key else {}),
        transport=GuardedTransport(_read, seconds=_REPLY_SECONDS, with_key=bool(key)),
        follow_redirects=False,
        trust_env=False,
    )


def _read(response: httpx.Response) -> httpx.Response:
    if httpx.codes.is_redirect(response.status_code):
        raise Unavailable("The server redirects, which the desk does not follow.")
    body = bytearray()
    for chunk in response.iter_raw():
        body += chunk
        if len(body) > _LARGEST_REPLY_BYTES:
            raise Unavailable(f"The server's reply is larger than {_LARGEST_REPLY_BYTES} bytes.")
    return httpx.Response(response.status_code, content=bytes(body))
