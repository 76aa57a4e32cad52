"""The official client, in each generation, in front of the published filesystem server."""

import os
from contextlib import suppress

import pytest

from tests.client.mcp.rig import HANDSHAKE, MODERN, filesystem_server, text_of
from tests.docs.manual import page
from tests.support.processes import free_port
from tests.support.waits import eventually

BRIEFLY = ("--wait", 1.2)


class Tally:
    """A file that gets one more mark each time that `call` runs."""

    def __init__(self, rig, name="tally"):
        self.path = rig.files / name
        self.path.write_text("runs:")
        edits = [{"oldText": "runs:", "newText": "runs:|"}]
        self.call = ("edit_file", {"path": str(self.path), "edits": edits})

    @property
    def runs(self):
        return self.path.read_text().count("|")


class Pipe:
    """A file whose reader blocks, so that a tool can be caught while it runs."""

    def __init__(self, rig):
        os.mkfifo(path := rig.files / "pipe")
        self.path, self.call = path, ("read_text_file", {"path": str(path)})

    def _opened(self):
        with suppress(OSError):  # It has no reader.
            return os.fdopen(os.open(self.path, os.O_WRONLY | os.O_NONBLOCK), "w")

    def once_it_is_read(self):
        return eventually(self._opened, what="the tool running")


def status_of(result):
    assert result.is_error
    return result.meta["feedback-desk/call"]["status"]


def until_filed(client, call):
    """On a busy machine, a brief wait can end before the call has reached the desk."""

    def filed():
        result = client.call_tool(*call)
        assert status_of(result) == "pending"
        return "url" in result.meta["feedback-desk/call"] and result

    return eventually(filed)


def begin_until_decided(client, call):
    """Call again for as long as the call is pending, with the loop that the how-to shows."""
    call_when_decided = page("how-to/mcp.md").run()["call_when_decided"]
    return client.portal.start_task_soon(call_when_decided, client.client, *call)


def until_decided(client, call):
    return begin_until_decided(client, call).result(60)


def test_a_call_is_approved_edited_or_rejected(rig, generation):
    client = rig.official(generation, "--pass", "list_*", *rig.filesystem)
    direct = rig.launch(HANDSHAKE, [*filesystem_server(), str(rig.files)])
    tools = {tool.name: tool for tool in client.list_tools().tools}
    assert list(tools.values()) == direct.list_tools().tools
    assert not client.call_tool("list_directory", {"path": str(rig.files)}).is_error
    assert rig.requests() == []

    note, progress = rig.files / "note.txt", []
    args = {"path": str(note), "content": "Hello"}

    async def note_progress(*told):
        progress.append(told)

    calling = client.begin("write_file", args, progress_callback=note_progress)
    request = rig.pending()
    assert (request["prompt"]["action"], request["prompt"]["args"]) == ("write_file", args)
    assert request["prompt"]["description"] == tools["write_file"].description
    assert request["url"] in eventually(lambda: progress)[0][2]
    assert not note.exists()
    rig.decide()
    assert text_of(calling.result(30)) == f"Successfully wrote to {note}"
    assert note.read_text() == "Hello"
    assert rig.ending(request)["result"] == f"Successfully wrote to {note}"

    calling = client.begin("write_file", args)
    unfit = rig.desk.reviewer.try_to_decide(rig.pending(), "edit", value=args | {"content": 7})
    assert unfit.status_code == 422
    rig.decide("edit", value=args | {"content": "Goodbye"}, comment="Kinder.")
    result = calling.result(30)  # The client has checked it against the tool's `outputSchema`.
    assert note.read_text() == "Goodbye"
    assert not result.is_error
    assert result.structured_content == {"content": f"Successfully wrote to {note}"}
    assert all(said in text_of(result) for said in ("EDITED", '"content":"Goodbye"', "Kinder."))

    calling = client.begin("write_file", args)
    rig.decide("reject", comment="Leave that file alone.")
    assert status_of(calling.result(30)) == "rejected"
    assert "Leave that file alone." in text_of(calling.result())
    assert note.read_text() == "Goodbye"

    calling = client.begin("read_text_file", {"path": str(rig.files / "missing")})
    request = rig.decide()
    assert calling.result(30).is_error
    (tool,) = rig.ending(request)["tools"]
    assert (tool["status"], "ENOENT" in tool["detail"]) == ("error", True)


def test_a_call_that_timed_out_attaches_to_its_request_and_runs_once(rig, generation):
    client, tally = rig.official(generation, *BRIEFLY, *rig.filesystem), Tally(rig)

    result = until_filed(client, tally.call)
    request = rig.pending()
    assert request["url"] in text_of(result)
    assert "call edit_file again with exactly the same arguments" in text_of(result)
    with pytest.raises(Exception, match=r"(?i)timed out"):  # Now it is the client that gives up.
        client.call_tool(*tally.call, read_timeout_seconds=0.2)
    client.list_tools()
    rig.decide()
    client.list_tools()
    assert tally.runs == 0

    assert not until_decided(client, tally.call).is_error
    assert (tally.runs, len(rig.requests())) == (1, 1)
    until_filed(client, tally.call)  # The approval has been used.
    rig.decide("reject", comment="Once is enough.")
    assert "Once is enough." in text_of(until_decided(client, tally.call))
    assert (tally.runs, len(rig.requests())) == (1, 2)


def test_the_gateway_is_killed_at_each_step(rig, generation):
    tally, pipe = Tally(rig), Pipe(rig)

    def restarted():
        rig.kill("gateway")
        return rig.official(generation, *BRIEFLY, *rig.filesystem)

    rig.official(generation, *rig.filesystem).begin(*tally.call)
    request = rig.pending()
    client = restarted()  # While it waits.
    until_filed(client, tally.call)
    assert rig.decide()["id"] == request["id"]
    client = restarted()  # Between the approval and the run.
    assert tally.runs == 0
    assert not until_decided(client, tally.call).is_error
    assert rig.ending(request)["state"] == "delivered"
    assert tally.runs == 1

    until_filed(client, pipe.call)
    reading = rig.decide()
    begin_until_decided(client, pipe.call)
    with pipe.once_it_is_read():
        client = restarted()  # While one tool runs, and after the other has run.
    assert rig.ending(reading)["state"] == "needs_operator"
    assert "nobody knows whether it ran" in text_of(until_filed(client, pipe.call))
    until_filed(client, tally.call)
    assert (tally.runs, len(rig.requests())) == (1, 4)
    sessions = {each["execution_context"]["thread_id"] for each in rig.requests()}
    assert len(sessions) == 1  # The client program is the same one throughout.


def test_over_http_the_server_the_gateway_and_the_desk_are_killed(rig, generation):
    port, tally, pipe = free_port(), Tally(rig), Pipe(rig)
    gateway = rig.listening(*BRIEFLY, *rig.filesystem, port=port)

    def connected():
        return rig.connect(generation, gateway.url, keep_open_on_network_error=True)

    client = connected()
    until_filed(client, pipe.call)
    reading = rig.decide()
    calling = begin_until_decided(client, pipe.call)
    with pipe.once_it_is_read():
        rig.kill("server")
        assert status_of(calling.result(30)) == "unknown"
    assert rig.ending(reading)["state"] == "needs_operator"

    until_filed(connected(), tally.call)
    request = rig.pending()
    gateway.kill()
    rig.desk.server.kill()
    try:
        gateway = rig.listening(*BRIEFLY, *rig.filesystem, port=port)
        client = connected()
        assert status_of(until_decided(client, tally.call)) == "not_run"
    finally:
        rig.desk.serve()
    assert rig.decide()["id"] == request["id"]
    assert tally.runs == 0
    assert not until_decided(client, tally.call).is_error
    assert (tally.runs, len(rig.requests())) == (1, 2)


def test_twenty_callers_on_two_gateways_run_a_tool_once(rig):
    tally = Tally(rig)
    clients = [rig.official(each, *rig.filesystem) for each in ("auto", MODERN)]
    assert clients[0].client.protocol_version == "2025-11-25"  # As it is without the gateway.
    waiting = set()

    def caller(number):
        async def note_progress(*_):
            waiting.add(number)

        return clients[number % 2].begin(*tally.call, progress_callback=note_progress)

    calls = [caller(number) for number in range(20)]
    eventually(lambda: len(waiting) == 20)
    rig.decide()

    texts = [text_of(each.result(30)) for each in calls]
    assert (tally.runs, len(rig.requests())) == (1, 1)
    assert sum("ALREADY RUN" in text for text in texts) == 10
    assert sum("ran only once" in text for text in texts) == 9
