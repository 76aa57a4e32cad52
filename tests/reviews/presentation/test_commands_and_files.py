"""Shell commands and file edits, as the page, the lists and chat cards show them."""

import re
from html import unescape

import pytest
from hypothesis import given
from hypothesis import strategies as st

from feedback.client.arguments import title_of
from notifications.chat.text import _argument_lines
from reviews.presentation.cards import _gist, _pairs
from reviews.presentation.text import has_unseen
from reviews.presentation.values import rows_of

PATCH = (
    "*** Begin Patch\n*** Update File: src/a.py\n@@ def f():\n-    x = 1\n+    x = 2\n*** End Patch"
)
EDITS = {"path": "a.py", "edits": [{"oldText": "a\n- b", "newText": "c\n- b"}] * 2, "dryRun": False}
PIECES = [
    "rm",
    " x",
    "'",
    '"',
    "\\",
    "#",
    "$(",
    "<<E\n",
    " \n",
    "\r\n",
    "\r",
    "\u202e",
    "\x1b",
    "<b>",
]
commands = st.lists(st.sampled_from(PIECES), max_size=12).map(lambda middle: f"a{''.join(middle)}z")


def html_of(args, name, **rest):
    return next(row.html for row in rows_of(args, **rest) if row.name == name)


@given(commands)
def test_a_command_keeps_every_character_and_shows_each_line_end(command):
    html = html_of({"command": command}, "command")
    named = re.sub(r'<span class="unseen".*?>U\+(\w+)</span>', lambda m: chr(int(m[1], 16)), html)
    assert unescape(re.sub("<[^>]*>", "", named)) == command
    assert html.count('class="line-end"') == command.count("\n")
    assert "\r" not in html
    assert not has_unseen(html)


@given(commands)
def test_a_card_quotes_each_line_of_a_command(command):
    label, *lines = _argument_lines({"command": command}, {"command": command})
    assert label == "• command:"
    assert len(lines) == command.count("\n") + 1
    assert all(line.startswith("│ ") and not has_unseen(f"{line}.") for line in lines)


def test_a_backslash_that_does_not_join_two_lines_is_seen_not_to():
    args = {"command": "echo \\ \nrm a \\\r\nrm b"}
    assert '<span class="spaces"> </span>' in html_of(args, "command")
    assert [*_argument_lines(args, args)][1:] == ["│ echo \\·", "│ rm a \\⟨U+000D⟩", "│ rm b"]


@pytest.mark.parametrize(
    ("tool", "args", "name", "language"),
    [
        ("apply_patch", {"command": PATCH}, "command", "diff"),
        ("Bash", {"command": PATCH}, "command", "bash"),
        ("Bash", {"command": "git apply <<E\n@@ -1 +1 @@\nE\nrm x"}, "command", "bash"),
        ("Write", {"file_path": "/a/b.py", "content": "import os"}, "content", "python"),
        ("write_file", {"path": "C:\\a\\Dockerfile", "content": "FROM x"}, "content", "docker"),
        ("create", {"path": "run", "file_text": "#!/bin/sh\nls"}, "file_text", "bash"),
        ("Write", {"file_path": "notes.md", "content": "@@ -1 +1 @@\n-a"}, "content", "plain"),
    ],
)
def test_the_arguments_shape_picks_the_language(tool, args, name, language):
    assert f'class="text source {language}"' in html_of(args, name, tool=tool)


def test_content_with_no_file_is_prose():
    assert "source" not in html_of({"to": "ann@example.com", "content": "Hello"}, "content")


def test_a_file_that_would_make_its_lexer_slow_is_shown_without_colour():
    assert "code-" in html_of({"path": "a.js", "content": 'let a = "b"'}, "content")
    assert "code-" not in html_of({"path": "a.js", "content": "let " + '"\\' * 4000}, "content")


def test_an_edited_command_is_still_code():
    html = html_of({"command": "cd a\nrm b"}, "command", edited={"command": "cd a\nrm c"})
    assert 'class="text source edited bash" dir="ltr">cd a<span class="line-end">' in html
    assert "<del>b</del><ins>c</ins>" in html


def test_a_list_of_edits_is_a_list_of_diffs():
    assert html_of(EDITS, "edits").count("source diff compared") == 2
    assert [*_argument_lines(EDITS, EDITS)][:6] == [
        '• path: "a.py"',
        "• edits, 1 of 2:",
        "│ • oldText → newText:",
        "│ │ - a",
        "│ │ + c",
        "│ │ = - b",
    ]


@pytest.mark.parametrize(
    ("tool", "args", "title", "pairs"),
    [
        (
            "Bash",
            {"timeout": 5, "command": "ls\nrm x"},
            "Bash: ls ↵ rm x",
            [("command", "ls ↵ rm x"), ("timeout", "5")],
        ),
        (
            "Write",
            {"content": "a\nb\n", "file_path": "a.py"},
            "Write: a.py",
            [("file_path", "a.py"), ("content", "2 lines")],
        ),
        (
            "Edit",
            {"old_string": "a", "new_string": "b\nc", "file_path": "a.py"},
            "Edit: a.py",
            [("file_path", "a.py"), ("old_string → new_string", "1 line → 2 lines")],
        ),
        (
            "edit_file",
            EDITS,
            "edit_file: a.py",
            [("path", "a.py"), ("edits", "2"), ("dryRun", "false")],
        ),
        ("apply_patch", {"command": PATCH}, "apply_patch: src/a.py", [("command", "src/a.py")]),
        ("refund", {"amount": 3}, "refund", [("amount", "3")]),
    ],
)
def test_titles_and_previews_say_the_command_or_the_path(tool, args, title, pairs):
    assert title_of(tool, args) == title
    assert _pairs(_gist(tool, args)) == pairs


def test_a_title_that_is_cut_holds_no_part_of_a_secret():
    title = title_of("Bash", {"command": f"{'x' * 100} sk-{'a1' * 20} {'y' * 50}"})
    assert "sk-" not in title
    assert title.endswith("…")


def test_a_card_does_not_compare_texts_that_hold_masks():
    args = {"old": "key=[masked]\na", "new": "key=[masked]\nb"}
    assert [line for line in _argument_lines(args, args) if line[0] == "•"] == ["• old:", "• new:"]


NAMES = ["command", "old_command", "new_command", "path", "patch", "content", "edits", "old", "new"]
VALUES = ["", "a.py", "a\nb", PATCH, None, 1, [], {}, EDITS["edits"], EDITS]


@given(st.dictionaries(st.sampled_from(NAMES), st.sampled_from(VALUES)))
def test_no_mixture_of_these_shapes_loses_an_argument(args):
    for shown in ([row.name for row in rows_of(args)], _gist("apply_patch", args)):
        assert {name for each in shown for name in each.split(" → ")} == set(args)
    lines = "\n".join(_argument_lines(args, args, "apply_patch"))
    assert all(name in lines for name in args)
    assert title_of("apply_patch", args).startswith("apply_patch")
