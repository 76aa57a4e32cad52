"""A rule about one shell command neither approves another nor misses it in a longer line."""

import random
import shutil
import subprocess

import pytest

from feedback.client.errors import Invalid
from reviews.domain.calls import Call, Origin
from reviews.domain.commands import Command
from reviews.domain.conditions import Condition, Truth
from tests.support.samples import approval
from tests.support.team import auto_rule, queue, queue_rule, when
from tests.support.visitors import Visitor

STATUS, PUSH = (when("args.command", "runs", words) for words in ("git status", "git push"))

TWO_COMMANDS = [
    *(f"git status{glue}git push" for glue in (";", " && ", " || ", " | ", " & ", "\n")),
    "git status $(git push)",
    "git status `git push`",
    'git status "$(git push)"',
    "git status <(git push)",
    "git status *(e:'git push':)",
    "git status \\\n; git push",
    "(git push); git status",
    "git push # git status",
    "sh -c 'git push; git status'",
]
NOT_SIMPLE = [
    "git status > ~/.profile",
    "git status 2>&1",
    "git status < x",
    "git status &",
    "git status\n",
    "git status $X",
    'git status "$X"',
    "git status *",
    "git status {a,b}",
    "git status ~",
    "git status a=~",
    "git status =ls",
    'git status "!!"',
    "git status $'a'",
    "git status 'a",
    "git status 'a\\'",
    "git status 'a\nb'",
    "git status 'a[$(x)]'",
    "git status \\; x",
    "git status\r",
    "git status\0",
    "git\xa0status",
    "git status '\u202e'",
    "git status " + "a" * 10_000,
    "PAGER=x git status",
    "time git status",
    "./git status",
    "Git status",
    ["git", "status", "&&", "git", "push"],
    ["git status"],
    ["bash", "-lc", "git status"],
    ["git", "status", 1],
    {"git": "status"},
    [],
    7,
]


def truth(condition, value, *, tool="t", masked=(), refuses=False):
    args = value if condition["path"] == "args" else {condition["path"].split(".")[1]: value}
    call = Call(Origin(), tool, args, masked)
    return Condition.from_input(condition).test(call, refuses=refuses)


def run(project, command):
    return project.agent.file(approval({"command": command}, action="Bash"))


@pytest.mark.parametrize(
    "command",
    [
        "git status",
        "  git\tstatus  -s ",
        "'git' st\"at\"us",
        "git status -- 'a; b' \"c && d\" HEAD~1 é 'a\\.b$'",
        ["git", "status"],
        ["git", "status", "two words", "it's"],
    ],
)
def test_one_simple_command_that_begins_with_the_words_matches(command):
    assert truth(STATUS, command) is Truth.YES


def test_nothing_else_matches():
    for command in (*TWO_COMMANDS, *NOT_SIMPLE):
        assert truth(STATUS, command) is Truth.UNREADABLE, command
    for command in ("git statusx", "git", "", "ls", ["git", "statusx"]):
        assert truth(STATUS, command) is Truth.NO, command


def test_quotes_hide_no_second_command_where_powershell_may_read_them():
    for command in ("git status 'a\u2019; git push; \u2018b'", 'git status "a\u201d | git push #"'):
        assert truth(STATUS, command) is Truth.UNREADABLE, command
    assert truth(STATUS, "git status 'it\u2019s'") is Truth.YES
    for tool in ("PowerShell", "run_pwsh"):
        assert truth(STATUS, "git status 'a&calc'", tool=tool) is Truth.UNREADABLE
        assert truth(STATUS, "git status 'a b'", tool=tool) is Truth.YES


def test_a_masked_word_makes_a_list_unreadable():
    assert truth(PUSH, ["git", "[masked]"], masked=[("command", 1)]) is Truth.UNREADABLE


@pytest.mark.parametrize(
    "command",
    [
        "sudo git push",
        "A=1 git push",
        "git -C . push",
        "/usr/bin/git push",
        "git 2>log push",
        "sudo g''it pu\"sh\"",
        "g\\it push",
        "git pus?",
        "G=git; $G push",
        "if true; then git push; fi",
        "echo Z2l0IHB1c2g= | base64 -d | sh",
        "cat <<END\ngit push\nEND",
        ["env", "git", "push"],
        ["sh", "-c", "g''it p''ush"],
    ],
)
def test_a_command_that_may_be_hidden_is_unreadable(command):
    assert truth(PUSH, command, refuses=True) is Truth.UNREADABLE


def test_options_may_be_spelt_in_any_way():
    remove = when("args.command", "runs", "rm -rf")
    found = [truth(remove, each) for each in ("rm -rf x", "rm -fr x", "rm x --force", "rm x")]
    assert found == [Truth.YES, Truth.UNREADABLE, Truth.UNREADABLE, Truth.NO]


def test_a_rule_against_one_command_stays_quiet_on_others():
    for command in ("git status && git log | head -5", "make test > log 2>&1", "git pushx"):
        assert truth(PUSH, command, refuses=True) is Truth.NO, command


@pytest.mark.parametrize("value", ["git status; ls", "git *", "A=1 git", " ", "git 'a", 5])
def test_a_value_that_is_no_simple_command_is_refused(value):
    with pytest.raises(Invalid) as refusal:
        Condition.from_input(when("args.command", "runs", value))
    assert [fault["field"] for fault in refusal.value.errors] == ["value"]


@pytest.mark.parametrize("operator", ["starts_with", "ends_with", "contains"])
@pytest.mark.parametrize(
    ("path", "tool"),
    [("args.command", "t"), ("args.input", "t"), ("args.text", "t"), ("args", None)],
)
def test_no_text_condition_holds_for_two_commands(operator, path, tool):
    condition = when(path, operator, "git status")
    for command in (*TWO_COMMANDS, "git status > x git status", "rm -r old git status"):
        assert truth(condition, command, tool=tool) is not Truth.YES, command
    assert truth(condition, "git status", tool=tool) is Truth.YES


def test_a_text_condition_may_hold_the_operators_itself():
    both = when("args.command", "starts_with", "cd app && make")
    assert truth(both, "cd app && make test") is Truth.YES
    assert truth(both, "cd app && make && git push") is Truth.UNREADABLE
    assert truth(when("args.command", "eq", "a; b"), "a; b") is Truth.YES


def test_text_conditions_against_a_command_see_it_in_a_longer_line():
    line = "true && git push"
    for operator in ("starts_with", "eq", "ne"):
        assert truth(when("args.command", operator, "git push"), line) is Truth.UNREADABLE
    assert truth(when("args.command", "contains", "git push"), line, refuses=True) is Truth.YES
    assert truth(when("args.command", "not_in", ["true"]), line, refuses=True) is Truth.YES
    assert truth(when("args.command", "starts_with", "rm"), line) is Truth.NO


def test_prose_may_hold_any_character():
    text = "Dear Kim; Smith & Sons (UK) owe $5.\n> Quoted"

    def found(path, tool="send_email", **switches):
        return truth(when(path, "starts_with", "Dear") | switches, text, tool=tool)

    assert {found(path) for path in ("args.body", "args.emailBody", "args")} == {Truth.YES}
    assert found("args.blurb") is found("args.text", "terminal_send") is Truth.UNREADABLE
    assert found("args.blurb", not_a_command=True) is Truth.YES


def test_rules_approve_reject_and_route_by_the_command(project):
    queue(project, "deploys", approvals_required=2)
    queue_rule(project, "deploys", when("args.command", "runs", "helm upgrade"))
    auto_rule(project, "approve", STATUS)
    auto_rule(project, "approve", when("args.command", "starts_with", "git log"), name="older")
    auto_rule(project, "reject", PUSH)
    expected = {
        "git status -s": ("approved", "default"),
        "git log -3": ("approved", "default"),
        "git status && rm -r x": ("pending", "default"),
        "git log && rm -r x": ("pending", "default"),
        "git status && git push --force": ("rejected", "default"),
        "git status; helm upgrade app": ("pending", "deploys"),
        "git status $(x)": ("pending", "deploys"),
    }

    filed = {command: run(project, command) for command in expected}

    assert {command: (r["state"], r["queue"]) for command, r in filed.items()} == expected


def test_a_compound_command_cannot_reach_a_laxer_queue(project):
    queue(project, "default", approvals_required=2)
    queue(project, "harmless")
    queue_rule(project, "harmless", when("args.command", "starts_with", "git status"))
    queues = [run(project, each)["queue"] for each in ("git status", "git status; git push")]
    assert queues == ["harmless", "default"]


def test_the_form_saves_and_shows_both_ways(project):
    admin = Visitor(project.member("admin", "admin"))
    rows = {"path": ["args.command", "args.blurb"], "operator": ["runs", "contains"]}
    rows |= {"value": ["git status", "hello"], "not_a_command": "2"}

    listed = admin.post("/settings/rules/auto/", name="r", decision="approve", **rows).text

    saved = project.admin.ok("GET", "/auto-rules/r")["conditions"]
    assert saved == [STATUS, when("args.blurb", "contains", "hello") | {"not_a_command": True}]
    assert "args.command runs" in listed
    assert "(not a command)" in listed


#: `keep` and `drop` stand in for programs. No piece can name a real one, or a place outside.
PLAIN = [" ", " ", " a", " -b", "c", " 'd e'", ' "f g"', "''", "=", ":", ",", "%", "é", "\t", "1"]
TRICKY = [
    *";|&\n><(){}`$'\"\\#~^!*?[]",
    *("&&", "||"),
    *("$(", "$a", "\\\n", ">&", "<<", "'\\", '"\\', "';'", '"|"', "'$a'", '"\\a"', " a="),
    *(" drop it", " drop it", "; drop it", "dr''op it", " keep it", "$(drop it)", "`drop it`"),
]
STAND_IN = '#!/bin/sh\nprintf "%s\\037" "${0##*/}" "$@" "\n" >> "$CALLS"\n'


def generated_lines(count):
    chance = random.Random(16)
    for _ in range(count):
        start = chance.choice(["keep it"] * 6 + ["'keep' it", "a=1 keep it", "drop it", "keep"])
        pieces = (chance.choice(TRICKY if chance.random() < 0.3 else PLAIN) for _ in range(6))
        yield start + "".join(list(pieces)[: chance.randint(1, 6)])


@pytest.mark.lengthy
@pytest.mark.parametrize("shell", ["bash", "sh"])
def test_a_real_shell_runs_what_the_condition_read(shell, tmp_path):
    programs, folder, log = tmp_path / "bin", tmp_path / "work", tmp_path / "calls"
    programs.mkdir()
    folder.mkdir()
    for name in ("keep", "drop"):
        (programs / name).write_text(STAND_IN)
        (programs / name).chmod(0o700)
    environment = {"PATH": programs, "CALLS": log, "HOME": folder, "a": "expanded"}
    keep, drop = (when("args.command", "runs", f"{name} it") for name in ("keep", "drop"))
    by_text = when("args.command", "contains", "keep it")
    matched = dropped = 0

    for line in dict.fromkeys(generated_lines(700)):
        log.write_text("")
        files = {*folder.iterdir()}
        subprocess.run(
            [shutil.which(shell), "-c", line],
            env=environment,
            cwd=folder,
            input=b"",
            capture_output=True,
            timeout=20,
        )
        ran = [call.split("\037") for call in log.read_text().split("\037\n\037")[:-1]]

        if truth(keep, line) is Truth.YES:
            matched += 1
            assert ran == Command.read(line).parts, line
            assert ran[0][:2] == ["keep", "it"], line
        if Truth.YES in (truth(keep, line), truth(by_text, line)):
            assert len(ran) <= 1, line
            assert {*folder.iterdir()} == files, line
        if any(call[:2] == ["drop", "it"] for call in ran):
            dropped += 1
            assert truth(drop, line, refuses=True) is not Truth.NO, line

    assert min(matched, dropped) > 30
