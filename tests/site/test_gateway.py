import asyncio

from channels.layers import get_channel_layer

from feedback.access.api import REPEATED_CALL
from feedback.site.web import gateway
from feedback.work.live import WAIT_HEADER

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


def test_a_crowd_that_is_woken_leaves_threads_for_a_new_call():
    async def scenario():
        threads, crowd_may_end, replies = asyncio.Semaphore(4), asyncio.Event(), asyncio.Queue()

        async def view(scope, receive, send):
            async with threads:
                if scope.get(REPEATED_CALL):
                    await crowd_may_end.wait()
            waits = scope["path"] == "/wait" and not scope.get(REPEATED_CALL)
            headers = [(WAIT_HEADER.encode(), b"crowd 60")] if waits else []
            await send({"type": "http.response.start", "headers": headers, "path": scope["path"]})

        def call(path):
            incoming = asyncio.Queue()
            incoming.put_nowait({"type": "http.request"})
            return asyncio.create_task(front(SCOPE | {"path": path}, incoming.get, replies.put))

        front = gateway.Gateway(view, lambda _: 100)
        crowd = [call("/wait") for _ in range(20)]
        for _ in range(100):
            await asyncio.sleep(0)
        await asyncio.wait_for(call("/new"), 10)
        crowd_may_end.set()
        await asyncio.wait_for(asyncio.gather(*crowd), 10)
        return [replies.get_nowait()["path"] for _ in range(replies.qsize())]

    assert asyncio.run(scenario()) == ["/new"] + ["/wait"] * 20


def test_the_more_there_are_who_wait_the_less_often_each_looks_unasked(monkeypatch):
    assert gateway._seconds_without_news() == 2
    monkeypatch.setattr(gateway, "_waits", set(range(500)))
    assert 500 / gateway._seconds_without_news() <= 40
