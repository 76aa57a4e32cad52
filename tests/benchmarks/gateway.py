"""What the MCP gateway adds to a call that passes, and to one that a grant allows."""

import statistics
import time

from tests.benchmarks.figures import Figure
from tests.client.mcp.rig import HANDSHAKE, MODERN, SDK_SERVER, Rig, filesystem_server
from tests.support.desk import Desk

ROUNDS = 300
WARM_UP = 30
# The gateway reports a result after it has replied. An agent's next call comes later than this.
SECONDS_TO_REPORT = 0.05


def milliseconds_of(client, call):
    async def timed():
        started = time.perf_counter()
        result = await client.client.call_tool(*call)
        assert not result.is_error, result
        return 1000 * (time.perf_counter() - started)

    return client.portal.call(timed)


def compare(name, direct, guarded, call, *, at_most, pause=0.002):
    pairs = []
    for _ in range(WARM_UP + ROUNDS):
        straight = milliseconds_of(direct, call)
        time.sleep(0.002)
        pairs.append((straight, milliseconds_of(guarded, call)))
        time.sleep(pause)
    added = statistics.median(through - straight for straight, through in pairs[WARM_UP:])
    yield Figure(f"The gateway, added to {name}", added, "ms", at_most=at_most)
    yield Figure("  the call without it", statistics.median(s for s, _ in pairs[WARM_UP:]), "ms")


def figures(template, folder):
    with Desk(template, folder) as desk, Rig(desk, folder) as rig:
        desk.prints_output = False
        desk.serve().admin.ok("PUT", "/queues/default", {"longest_grant": 3600})
        direct = rig.launch(HANDSHAKE, [*filesystem_server(), str(rig.files)])
        guarded = rig.official(HANDSHAKE, "--pass", "list_*", *rig.filesystem)
        listing = ("list_directory", {"path": str(rig.files)})
        yield from compare("a call that passes, on stdio", direct, guarded, listing, at_most=5)

        url = rig.spawn(*SDK_SERVER, "http").url
        gateway = rig.listening("--pass", "free_*", "--url", url)
        clients = [rig.connect(MODERN, each) for each in (url, gateway.url)]
        yield from compare("a call that passes, on HTTP", *clients, ("free_state",), at_most=5)

        writing = ("write_file", {"path": str(rig.files / "note"), "content": "Hello"})
        first = guarded.begin(*writing)
        rig.decide(grant={})
        first.result(30)
        name = "a call that a grant allows"
        yield from compare(name, direct, guarded, writing, at_most=30, pause=SECONDS_TO_REPORT)
