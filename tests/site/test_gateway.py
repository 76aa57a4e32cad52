import asyncio

from channels.layers import get_channel_layer

from feedback.log.live import WAIT_HEADER
from feedback.site import gateway

SCOPE = {"path": "/", "headers": []}


class Call:
    """One caller of a view that asks to wait until `ready` is set."""

    def __init__(self):
        self.ready, self.looks, self.sent = False, asyncio.Queue(), []
        self.incoming = asyncio.Queue()
        self.incoming.put_nowait({"type": "http.request"})
        front = gateway.Gateway(self._view, lambda _: 100)
        self.task = asyncio.create_task(front(SCOPE, self.incoming.get, self._send))

    async def _view(self, scope, receive, send):
        headers = [] if self.ready else [(WAIT_HEADER.encode(), b"news 60")]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": b"ready" if self.ready else b"not yet"})
        self.looks.put_nowait(None)

    async def _send(self, message):
        self.sent.append(message)

    async def waiting(self):
        for _ in ("before listening", "after"):
            await self.looks.get()
        return self


def test_a_wait_is_woken_by_news_and_not_by_polling(monkeypatch):
    monkeypatch.setattr(gateway, "_LOOK_AGAIN_SECONDS", 3600)

    async def scenario():
        call = await Call().waiting()
        call.ready = True
        await get_channel_layer().group_send("news", {"type": "changed"})
        await asyncio.wait_for(call.task, 30)
        return [message.get("body") for message in call.sent]

    assert asyncio.run(scenario()) == [None, b"ready"]


def test_a_wait_ends_when_its_caller_hangs_up():
    async def scenario():
        call = await Call().waiting()
        call.incoming.put_nowait({"type": "http.disconnect"})
        await asyncio.wait_for(call.task, 30)
        return call.sent

    assert asyncio.run(scenario()) == []
