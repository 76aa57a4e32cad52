import importlib.metadata

import pytest

from feedback.client.errors import Misconfigured
from feedback.client.mcp import __main__ as program
from feedback.client.mcp.options import read_options
from tests.support.processes import PYTHON

SERVER = ["--", PYTHON]
URL = ["--url", "https://tools.example/mcp"]


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ([], "name one server"),
        ([*URL, *SERVER], "name one server"),
        (["npx", "server"], "command goes after --"),
        (["--pas", "a", *SERVER], "--pas is not understood"),
        (["--wait", "nan", *SERVER], "seconds above 0"),
        (["--session", " ", *SERVER], "printable characters"),
        (["--header", "A: b", *SERVER], "for a server at a --url"),
        (["--", "npx -y server"], "no program 'npx -y server'"),
        (["--url", "tools.example/mcp"], "with its http://"),
        ([*URL, "--header", "Bearer x"], "Name: value"),
        ([*URL, "--header", "A: ${NOT_SET}"], "variable NOT_SET"),
        (["--listen", "web", *SERVER], "takes a port"),
        (["--listen", "0.0.0.0:8100", *SERVER], "FEEDBACK_MCP_TOKEN"),
        (["--listen", "[::]:8100", *SERVER], "FEEDBACK_MCP_TOKEN"),
        (["--listen", "localhost.example:8100", *SERVER], "FEEDBACK_MCP_TOKEN"),
    ],
)
def test_a_slip_is_named(words, said, capsys):
    with pytest.raises((SystemExit, Misconfigured)) as stopped:
        read_options(["--name", "files", *words])
    assert said in capsys.readouterr().err + str(stopped.value)


def test_what_follows_the_first_two_dashes_is_the_servers():
    options = read_options(["--name=f", "--pass=a, b", "--pass=c", *SERVER, "--pass", "*", "--"])
    assert (options.passed, options.command) == (["a", "b", "c"], [PYTHON, "--pass", "*", "--"])


def test_secrets_come_from_variables_and_a_short_token_is_refused(monkeypatch):
    words = ["--name=f", *URL, "--header", "Authorization: Bearer ${SHOP}", "--listen=0.0.0.0:1"]
    monkeypatch.setenv("SHOP", "s3cret")
    monkeypatch.setenv("FEEDBACK_MCP_TOKEN", "s3cret" * 3)
    options = read_options(words)
    assert options.headers == {"Authorization": "Bearer s3cret"}
    assert "s3cret" not in repr(options)
    monkeypatch.setenv("FEEDBACK_MCP_TOKEN", "short")
    with pytest.raises(Misconfigured, match="at least 16"):
        read_options(words)


def test_a_missing_key_or_extra_says_what_to_do(monkeypatch):
    monkeypatch.setattr("sys.argv", ["mcp", "--name", "files", *SERVER])
    monkeypatch.setattr("logging.basicConfig", lambda **_: None)
    monkeypatch.delenv("FEEDBACK_API_KEY", raising=False)
    with pytest.raises(SystemExit, match="feedback-desk createkey"):
        program.main()
    monkeypatch.setattr(importlib.metadata, "version", lambda _: "1.26.0")
    with pytest.raises(SystemExit, match=r"pip install './feedback/client\[mcp\]'"):
        program.main()
