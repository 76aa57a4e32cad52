"""The configuration and the command that the how-to shows."""

import json
import shlex

import httpx

from tests.client.mcp.rig import GREETING, filesystem_server, text_of
from tests.docs.manual import page
from tests.support.processes import PYTHON, free_port
from tests.support.receivers import Receiver

HOW_TO = page("how-to/mcp.md")


def test_the_clients_configuration_guards_the_filesystem_server_and_a_grant_outlasts_a_restart(rig):
    (configuration,) = HOW_TO.code("json")
    server = json.loads(configuration)["mcpServers"]["files"]
    words = server["args"][: server["args"].index("--") + 1]
    words[words.index("files")] = rig.name
    command = [PYTHON, *words, *filesystem_server(), str(rig.files)]
    assert server["env"].keys() <= rig.desk.env.keys()
    rig.desk.admin.ok("PUT", "/queues/default", {"longest_grant": 3600})
    client, note = rig.launch("auto", command), str(rig.files / "note")

    writing = client.begin("write_file", {"path": note, "content": "one"})
    request = rig.decide(grant={"conditions": [{"path": "args.content", "operator": "any"}]})
    assert request["title"] == f"{rig.name}: write_file"
    assert not writing.result(30).is_error
    rig.kill("gateway")
    client = rig.launch("auto", command)
    assert not client.call_tool("write_file", {"path": note, "content": "two"}).is_error
    assert text_of(client.call_tool("read_text_file", {"path": note})) == "two"
    assert len(rig.requests()) == 2

    # Another client program has another session, in which the grant does not count.
    elsewhere = rig.launch("auto", ["sh", "-c", '"$@"; exit', "sh", *command])
    elsewhere.begin("write_file", {"path": note, "content": "three"})
    assert rig.pending()["prompt"]["args"]["content"] == "three"


def test_the_command_for_a_remote_server_sends_the_token_from_its_variable(rig):
    (command,) = [code for code in HOW_TO.code("sh") if "--listen" in code]
    shop = Receiver().start()
    rig.callback(shop.stop)
    for shown, real in (("8100", free_port()), ("https://shop.example.com/mcp", shop.url)):
        command = command.replace(shown, str(real), 1)
    _, *words = shlex.split(command.replace("\\\n", ""))
    gateway = rig.spawn(PYTHON, *words, SHOP_TOKEN="s3cret")
    shop.usual_reply = (401,)
    body = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": GREETING}
    reply = httpx.post(gateway.url, json=body, headers={"Authorization": "Bearer the-callers"})
    assert "error" in reply.json()
    assert [call.headers["authorization"] for call in shop.calls] == ["Bearer s3cret"]
