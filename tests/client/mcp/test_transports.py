"""Each transport on each side, in each generation, between the official client and server."""

import pytest

from tests.client.mcp.rig import GENERATIONS, MODERN, SDK_SERVER, Rig, text_of
from tests.support.waits import eventually

pytestmark = pytest.mark.filterwarnings("ignore:.*deprecated")


class User:
    """What stands behind the client: a person, a model and some folders."""

    def __init__(self):
        self.progress, self.told = [], []

    @property
    def callbacks(self):
        import mcp_types as types

        async def elicit(*_):
            return types.ElicitResult(action="accept", content={"why": "because"})

        async def roots(*_):
            return types.ListRootsResult(roots=[types.Root(uri="file:///work")])

        async def sample(*_):
            said = types.TextContent(text="hello")
            return types.CreateMessageResult(role="assistant", content=said, model="scripted")

        async def hear(message):
            self.told.append(getattr(message, "method", None))

        return {
            "elicitation_callback": elicit,
            "list_roots_callback": roots,
            "sampling_callback": sample,
            "message_handler": hear,
        }

    async def note_progress(self, *told):
        self.progress.append(told)


@pytest.fixture(scope="module")
def server_url(short_leases, tmp_path_factory):
    with Rig(short_leases, tmp_path_factory.mktemp("server")) as rig:
        yield rig.spawn(*SDK_SERVER, "http").url


@pytest.mark.parametrize("back", ["stdio", "http"])
@pytest.mark.parametrize("front", ["stdio", "http"])
def test_all_but_gated_calls_passes_and_a_gated_call_can_ask_for_input(
    rig, server_url, front, back
):
    words = [
        "--pass",
        "free_*",
        *(("--url", server_url) if back == "http" else ("--", *SDK_SERVER)),
    ]
    gateway = rig.listening(*words) if front == "http" else None
    for generation in GENERATIONS:
        user, mode = User(), "auto" if generation == MODERN else generation
        if gateway:
            client = rig.connect(mode, gateway.url, **user.callbacks)
        else:
            client = rig.official(mode, *words, **user.callbacks)
        assert (client.client.protocol_version == MODERN) == (generation == MODERN)
        earlier = rig.requests()
        check_what_passes(client, user)
        check_cancelling(client)
        check_changes_are_told(client, user, generation)
        assert rig.requests() == earlier
        check_a_gated_call(rig, client, user)
        assert len(rig.requests()) == len(earlier) + 1


def state_of(client):
    return client.call_tool("free_state").structured_content


def check_what_passes(client, user):
    assert client.client.instructions == "Be kind."
    assert client.read_resource("shop://hours").contents[0].text == "Nine to five"
    assert client.get_prompt("greet", {"name": "Zoë"}).messages[0].content.text == "Greet Zoë"
    with pytest.raises(Exception, match="shop://none"):
        client.read_resource("shop://none")
    client.list_tools()
    options = {"meta": {"trace": "t-1"}, "progress_callback": user.note_progress}
    result = client.call_tool("free_survey", {"region": "Åland"}, **options)
    assert text_of(result) == "Åland because file:///work hello t-1"
    assert eventually(lambda: user.progress) == [(1, 2, "half")]


def check_cancelling(client):
    before = state_of(client)
    sleeping = client.begin("free_sleep")
    eventually(lambda: state_of(client)["sleeping"] > before["sleeping"])
    sleeping.cancel()
    eventually(lambda: state_of(client)["cancelled"] > before["cancelled"])


def check_changes_are_told(client, user, generation):
    if generation == MODERN:
        listening = client.client.listen(tools_list_changed=True)
        with client.portal.wrap_async_context_manager(listening) as changes:
            client.call_tool("free_change")
            assert type(client.portal.call(changes.__anext__)).__name__ == "ToolsListChanged"
    else:
        client.call_tool("free_change")
        eventually(lambda: "notifications/tools/list_changed" in user.told)


def check_a_gated_call(rig, client, user):
    user.progress.clear()
    paid = state_of(client)["paid"]
    args = {"amount": 90, "region": "north"}
    paying = client.begin("pay", args, progress_callback=user.note_progress)
    eventually(lambda: user.progress)
    request = rig.decide("edit", value={"amount": 9, "region": "south"})

    result = paying.result(30)
    assert (result.structured_content, "EDITED" in text_of(result)) == ({"result": 9}, True)
    assert state_of(client)["paid"] == [*paid, [9, "south", "because"]]
    assert rig.ending(request)["result"] == "9"
    eventually(lambda: user.progress[-1] == (1, 2, None))
