"""HTTP by hand, for tests that must know what has and has not been sent."""

import http.client
import json
from contextlib import closing, contextmanager


@contextmanager
def started_call(desk, method, path, **headers):
    """A call whose headers have been sent, as the desk's agent."""
    with closing(http.client.HTTPConnection("127.0.0.1", desk.port, timeout=90)) as call:
        call.putrequest(method, f"/api/v1{path}")
        call.putheader("Authorization", f"Bearer {desk.agent.secret}")
        for name, value in headers.items():
            call.putheader(name.replace("_", "-"), value)
        call.endheaders()
        yield call


def reply_to(call):
    response = call.getresponse()
    return response.status, json.load(response)
