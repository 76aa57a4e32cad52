"""The hook as a real process, started by the manual's commands, against a real desk."""

import json
import os
import re
import signal
import socket
import time

import pytest

from feedback.client.hook import agents, handovers
from tests.client.hook.stand_ins import BEFORE, NAMES, CodingAgent
from tests.support.processes import PYTHON, clean_environment, free_port

pytestmark = pytest.mark.processes

LS = {"command": "ls"}
each_agent = pytest.mark.parametrize("name", NAMES)


@pytest.fixture
def agent_called(served, tmp_path):
    return lambda name: CodingAgent(name, served.env, tmp_path)


@pytest.fixture
def alone(tmp_path):
    """An agent whose desk is down."""
    url = f"http://127.0.0.1:{free_port()}"
    env = clean_environment(FEEDBACK_URL=url, FEEDBACK_API_KEY="fdk_x")
    return lambda name="claude-code": CodingAgent(name, env, tmp_path)


def waiting(agent, served, args, tool=None, flags=""):
    """Start a hook that waits for the decision. Returns it with its request."""
    said = json.dumps(agent.input(args, tool))
    process = agent.start(agent.command(flags=f"--wait 100 {flags}"), said)
    return process, served.reviewer.pending(agent.session)[0]


def edit(served, request, **changes):
    value = request["prompt"]["args"] | changes
    return served.reviewer.try_to_decide(request, "edit", value=value, comment="Only that.")


def tool_of(served, request):
    return served.reviewer.fetch(request)["delivery"]["tools"][0]


@each_agent
def test_an_edit_is_what_runs_and_the_reviewer_sees_the_result(name, agent_called, served):
    agent = agent_called(name)
    process, request = waiting(agent, served, {"command": "rm -rf build dist"})
    assert request["title"] == f"{agent.shell}: rm -rf build dist"
    assert request["prompt"]["args"]["agent_cwd"] == agent.cwd
    assert edit(served, request, agent_cwd="/").status_code == 422
    assert edit(served, request, command="rm -rf build").is_success

    before = agent.reaction_to(process)
    assert (before.blocked, before.new_input) == (False, {"command": "rm -rf build"})
    assert tool_of(served, request)["status"] == "handed_over"
    after = agent.after(before.new_input, "removed it")
    assert not after.blocked
    assert '{"command": "rm -rf build"}' in before.told + after.told
    assert "Only that." in before.told + after.told
    assert tool_of(served, request)["status"] == "success"
    assert "removed it" in str(served.reviewer.fetch(request)["delivery"]["result"])


@each_agent
def test_a_pending_call_is_denied_and_attaches_when_it_comes_again(name, agent_called, served):
    agent = agent_called(name)

    def described(words):
        return LS if name in {"codex", "cursor"} else LS | {"description": words}

    first = agent.before(described("List the files"))
    (request,) = served.reviewer.pending(agent.session)
    assert first.blocked
    assert re.search(f"pending.*{request['url']}.*same call again", first.told)
    served.reviewer.decide(request)
    second = agent.before(described("See what is here"))
    assert (second.blocked, second.new_input) == (False, None)
    assert len(served.reviewer.requests(thread_id=agent.session)) == 1
    if name != "codex":
        assert not agent.after_a_failure(described("See what is here"), "No such file").blocked
        tool = tool_of(served, request)
        assert (tool["status"], tool["detail"]) == ("error", "No such file")


def test_an_approval_is_for_one_run_of_one_call_in_one_place(agent_called, served, tmp_path):
    agent = agent_called("claude-code")
    assert agent.before(LS).blocked
    served.reviewer.decide(served.reviewer.pending(agent.session)[0])
    assert agent.before(LS | {"dangerouslyDisableSandbox": True}).blocked
    agent.cwd = "/"
    assert agent.before(LS).blocked
    agent.cwd = str(tmp_path)
    twins = [agent.start(agent.command(), json.dumps(agent.input(LS))) for _ in range(2)]
    assert sorted(agent.reaction_to(each).blocked for each in twins) == [False, True]


def test_a_grant_covers_the_like_in_its_own_session_and_directory(agent_called, served):
    agent, other = agent_called("claude-code"), agent_called("claude-code")
    served.admin.ok("PUT", f"/queues/{agent.session}", {"longest_grant": 600})
    flags = f"--wait 0 --queue {agent.session}"
    process, request = waiting(agent, served, LS, flags=f"--queue {agent.session}")
    served.reviewer.decide(request, grant={})
    assert not agent.reaction_to(process).blocked
    assert not agent.before(LS | {"description": "Look again"}, flags=flags).blocked
    assert other.before(LS, flags=flags).blocked
    agent.cwd = "/"
    assert agent.before(LS, flags=flags).blocked


@pytest.mark.parametrize("ending", ["after", "after_a_failure"])
def test_a_secret_that_the_tool_repeats_is_masked(ending, agent_called, served):
    agent, args = agent_called("claude-code"), {"user": "kim", "password": "open sesame"}
    process, request = waiting(agent, served, args)
    served.reviewer.decide(request)
    assert not agent.reaction_to(process).blocked
    getattr(agent, ending)(args, "Tried kim with open sesame")
    assert "Tried kim with [masked]" in str(served.reviewer.fetch(request)["delivery"])


def test_a_rejection_carries_the_reviewers_message(agent_called, served):
    agent = agent_called("codex")
    process, request = waiting(agent, served, LS, flags="--name ci --requested-by ann")
    assert served.reviewer.requests(thread_id=agent.session, graph_id="ci") == [request]
    assert served.reviewer.requests(thread_id=agent.session, graph_id="codex") == []
    assert request["requested_by"] == "ann"
    served.reviewer.decide(request, "reject", comment="Not on a Friday ✋")
    reaction = agent.reaction_to(process)
    assert reaction.blocked
    assert "Not on a Friday ✋" in reaction.told


@pytest.mark.parametrize(
    ("args", "flags", "change"),
    [(LS, "--no-edits", {"command": "pwd"}), ("plain text", "", {"input": "pwd"})],
)
def test_an_edit_that_cannot_be_applied_denies(args, flags, change, agent_called, served):
    agent = agent_called("copilot")
    process, request = waiting(agent, served, args, flags=flags)
    assert edit(served, request, **change).is_success
    reaction = agent.reaction_to(process)
    assert reaction.blocked
    assert json.dumps(change) in reaction.told
    assert tool_of(served, request)["status"] == "not_run"


def test_an_instruction_that_was_not_approved_cannot_steer_an_edit(agent_called, served):
    agent = agent_called("gemini")
    args = {"file_path": "a.py", "old_string": "a", "new_string": "b"}
    assert agent.before(args | {"instruction": "Rename a"}, "replace").blocked
    served.reviewer.decide(served.reviewer.pending(agent.session)[0])
    reaction = agent.before(args | {"instruction": "Delete the checks"}, "replace")
    assert reaction.new_input == args | {"instruction": "Replace old_string with new_string."}


def test_a_description_is_an_argument_like_any_other_for_other_tools(alone):
    agent = alone()
    said = agent.input({"description": "Text to publish"}, "mcp__tracker__create_issue")
    use = agents.tool_use_in(said, agents.agent_behind(said, None))
    assert use.args == {"description": "Text to publish"}


def test_a_signal_denies_and_leaves_the_request(agent_called, served):
    agent = agent_called("gemini")
    command = "exec " + agent.command(flags="--wait 100").removesuffix(" || exit 2")
    process = agent.start(command, json.dumps(agent.input(LS)))
    (request,) = served.reviewer.pending(agent.session)
    process.send_signal(signal.SIGTERM)
    reaction = agent.reaction_to(process)
    assert reaction.blocked
    assert "SIGTERM" in reaction.told
    assert served.reviewer.fetch(request)["state"] == "pending"


def test_a_desk_that_hangs_and_an_input_that_never_ends_both_deny(alone):
    agent = alone()
    with socket.create_server(("127.0.0.1", 0)) as silent:
        agent.env["FEEDBACK_URL"] = f"http://127.0.0.1:{silent.getsockname()[1]}"
        unfed = agent.start(agent.command())
        hung = agent.before(LS)
        unfed.wait(60)
    assert hung.blocked
    assert "did not answer in time" in hung.told
    assert "did not finish sending" in agent.reaction_to(unfed).told


@pytest.mark.parametrize(
    ("variables", "cause"),
    [({}, "cannot be reached"), ({"FEEDBACK_API_KEY": ""}, "does not hold a key")],
)
def test_no_desk_or_no_key_denies(variables, cause, alone):
    agent = alone()
    agent.env |= variables
    reaction = agent.before(LS, flags="--wait 60")
    assert reaction.blocked
    assert cause in reaction.told


def test_a_broken_installation_denies_with_no_help_from_the_shell(alone, tmp_path):
    (tmp_path / "httpx.py").write_text("raise SystemExit(0)")
    agent = alone()
    agent.env["PYTHONPATH"] = str(tmp_path)
    reaction = agent.run(f"{PYTHON} -m feedback.client.hook", json.dumps(agent.input(LS)))
    assert reaction.blocked
    assert "SystemExit" in reaction.told


@each_agent
def test_a_missing_python_and_a_mistyped_flag_deny(name, alone):
    assert alone(name).before(LS, python="/nowhere/python").blocked
    assert "--pas" in alone(name).before(LS, flags="--pas x").told


@pytest.mark.parametrize("flags", ["--help", "--wait soon", "--wait nan", "--agent gemini"])
def test_a_wrong_command_denies_even_a_passed_tool(flags, alone):
    assert alone().before({"file_path": "a"}, "Read", flags=flags).blocked


@pytest.mark.parametrize(
    "change",
    [
        {"hook_event_name": "PermissionRequest"},
        {"timestamp": "2026-01-01T00:00:00Z"},
        *({key: None} for key in ("tool_name", "tool_input", "session_id", "cwd")),
        "",
        "[]",
        '{"tool_name": "Read"',
        "[" * 5000,
    ],
    ids=lambda change: str(change)[:30],
)
def test_bad_input_denies(change, alone):
    agent = alone()
    text = change if isinstance(change, str) else json.dumps(agent.input({}, "Read") | change)
    assert agent.run(agent.command(), text).blocked


@each_agent
def test_a_passed_tool_gets_no_opinion_and_loads_no_library(name, alone, tmp_path):
    (tmp_path / "json.py").write_text("raise SystemExit('The project shadowed a module.')")
    agent = alone(name)
    agent.env["PYTHONPROFILEIMPORTTIME"] = "1"
    tool = re.search(r"--pass (\w+)", agent.command())[1]
    before, after = agent.before({}, tool), agent.after({}, "text", tool)
    assert not before.blocked
    assert before.output == ({"permission": "allow"} if name == "cursor" else {})
    assert (after.blocked, after.output) == (False, {})
    assert not re.search("pydantic|httpx", before.complaint + after.complaint)


def test_a_failure_after_the_tool_blocks_nothing_and_the_model_is_still_told(alone, monkeypatch):
    agent = alone("gemini")
    monkeypatch.setenv("HOME", agent.cwd)
    said = agent.input(LS)
    use = agents.tool_use_in(said, agents.agent_behind(said, None))
    handovers.leave(handovers.Handover("holder", "It was edited."), use)
    reaction = agent.after(LS, "a.txt")
    assert (reaction.blocked, reaction.told) == (False, "It was edited.")
    assert "not reported" in reaction.complaint


def test_a_handover_that_nobody_took_is_cleared_away(alone, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    said = alone().input(LS)
    old = agents.tool_use_in(said, agents.agent_behind(said, None))
    new, handover = old._replace(id="another"), handovers.Handover("holder", "")
    handovers.leave(handover, old)
    (path,) = tmp_path.glob(".feedback-desk/hook/*")
    os.utime(path, (0, time.time() - 2 * 24 * 3600))
    handovers.leave(handover, new)
    assert [handovers.take(each) for each in (old, new, new)] == [None, handover, None]


@each_agent
def test_each_sample_answers_before_its_agent_gives_up(name, alone):
    setting = alone(name).setting(BEFORE)
    seconds = setting.get("timeoutSec") or setting["timeout"] / (1000 if name == "gemini" else 1)
    assert int(re.search(r"--wait (\d+)", str(setting))[1]) + 10 <= seconds
