"""The API as one caller sees it, over real HTTP or within this process."""

from functools import cache

import httpx

from tests.support.waits import eventually

#: Loading the certificates takes a tenth of a second, and a client would do it each time.
_tls_context = cache(httpx.create_ssl_context)


class Api(httpx.Client):
    def __init__(self, url, secret, **options):
        headers = {"Authorization": f"Bearer {secret}"} if secret else {}
        options.setdefault("verify", _tls_context())
        super().__init__(base_url=f"{url}/api/v1", headers=headers, timeout=90, **options)
        self.secret = secret

    def ok(self, method, path, body=None, **options):
        response = self.request(method, path, json=body, **options)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def file(self, prompt="Ship it?", *, title="A question", **fields):
        return self.ok("POST", "/requests", {"title": title, "prompt": prompt, **fields})

    def fetch(self, request, **params):
        return self.ok("GET", f"/requests/{request['id']}", params=params)

    def requests(self, **filters):
        """Oldest first."""
        return self.ok("GET", "/requests", params={"limit": 1000, **filters})["items"][::-1]

    def pending(self, thread_id, count=1):
        """Waits until a thread has this many pending requests."""

        def found():
            requests = self.requests(thread_id=thread_id, state="pending")
            return len(requests) == count and requests

        return eventually(found, what=f"{count} pending on {thread_id}")

    def try_to_decide(self, request, decision="approve", **fields):
        vote = {"digest": request["digest"], **fields}
        if "actions" not in fields:
            vote["decision"] = decision
        return self.post(f"/requests/{request['id']}/decisions", json=vote)

    def decide(self, request, decision="approve", **fields):
        response = self.try_to_decide(request, decision, **fields)
        assert response.is_success, response.text
        return response.json()

    def delivery(self, request):
        """Waits for a request's delivery to end."""
        return self.fetch(request, wait=60, until="delivered")["delivery"]
