"""A bound on a request's address and headers, which uvicorn's fast parser would read for ever."""

import json

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from feedback.client.errors import TooLarge
from feedback.site.api.problems import CONTENT_TYPE

MAX_HEAD_BYTES = 128 * 1024
_STATUS = 431


class BoundedHeaders(HttpToolsProtocol):
    #: Read since the parser last got anywhere. A chunked body's trailers count as well.
    _unfinished = 0

    def data_received(self, data: bytes) -> None:
        self._unfinished += len(data)
        super().data_received(data)
        if self._unfinished > MAX_HEAD_BYTES and not self.transport.is_closing():
            self._refuse()

    def on_headers_complete(self) -> None:
        self._unfinished = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._unfinished = 0
        super().on_body(body)

    def _refuse(self) -> None:
        error = TooLarge(f"headers: with the address, may take at most {MAX_HEAD_BYTES} bytes.")
        body = json.dumps(error.as_problem() | {"status": _STATUS})
        self.transport.write(
            f"HTTP/1.1 {_STATUS} Request Header Fields Too Large\r\nconnection: close\r\n"
            f"content-type: {CONTENT_TYPE}\r\ncontent-length: {len(body)}\r\n\r\n{body}".encode()
        )
        self.transport.close()
