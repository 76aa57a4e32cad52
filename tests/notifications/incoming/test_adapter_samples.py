"""The manual's samples, run in order against a real desk over HTTP."""

import re

import httpx

from tests.notifications.incoming.sending import signals
from tests.support.problems import problem
from tests.support.processes import ROOT


def test_the_samples_record_a_webhook_and_a_vote(served, monkeypatch):
    monkeypatch.setenv("FEEDBACK_URL", served.url)
    monkeypatch.setenv("FEEDBACK_API_KEY", served.agent.secret)
    monkeypatch.setenv("ADMIN_TOKEN", served.admin.secret)
    samples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/adapters.md").read_text(), re.DOTALL)
    names = {"__name__": "sample"}

    exec(compile("\n".join(samples), "adapters.md", "exec"), names)

    (hooked,) = signals(served.agent, artifact_id="ticket-4812")
    (voted,) = signals(served.agent, artifact_id="message-93")
    assert (hooked["action"], hooked["producer"]) == ("approve", "support")
    assert (voted["action"], voted["actor"]) == ("reject", "user-17")
    url, body, headers = names["source"]["url"], names["body"], names["headers"]
    with httpx.Client() as sender:
        assert sender.post(url, content=body, headers=headers).json() == {"id": hooked["id"]}
        for name in headers:
            problem(sender.post(url, content=body, headers=headers | {name: b"\xe9\xff"}), 401)
    assert names["source"]["secret"] not in served.server.output
