"""HTTP to a server: bounded, and never redirected."""

import httpx

from feedback.client.errors import Unavailable
from feedback.client.wire import limits
from feedback.outbound.transport import GuardedTransport

KEY_HEADER = "x-api-key"
_REPLY_SECONDS = 20.0
# A thread's state repeats a pause, with its files in base64, for the task and for each subgraph.
_LARGEST_REPLY_BYTES = 32 * 1024 * 1024 + 4 * limits.MAX_ATTACHMENT_TOTAL_BYTES


def client_for(url: str, key: str | None) -> httpx.Client:
    """It takes no key, proxy or `.netrc` from the environment."""
    return httpx.Client(
        base_url=url,
        headers={"Accept-Encoding": "identity"} | ({KEY_HEADER: key} if key else {}),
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
