"""Code and diffs get colour, and lose no character by it."""

import re
from html import unescape

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reviews.presentation.diffs import compared
from reviews.presentation.highlighting import LANGUAGES, highlighted, language_of
from reviews.presentation.text import has_unseen, literal, markdown
from reviews.presentation.values import rows_of, value_html

PATCH = "--- a/q.sql\n+++ b/q.sql\n@@ -1,2 +1,2 @@\n--- a comment\n+++ b\n kept"
PIECES = ["rm -rf ", "'", '"', "\\", "#", "--", "/*", "$(", ")", "<<E\n", "\n", "\r\n", "\r", "\t"]
PIECES += ["SELECT ", "{", ":", "1", "<b>", "&amp;", "\ufeff", "\u202e", "\0", "+", "@@", " ", "é"]
code = st.lists(st.sampled_from(PIECES), max_size=14).map("".join)


def read(html):
    """The characters that a reader gets, with each that is named put back."""
    named = re.sub(r'<span class="unseen".*?>U\+(\w+)</span>', lambda m: chr(int(m[1], 16)), html)
    return unescape(re.sub("<[^>]*>", "", named))


@given(code, st.sampled_from(sorted(set(LANGUAGES.values()))))
def test_highlighting_keeps_every_character_and_names_the_invisible(text, language):
    html = highlighted(text, language, literal)
    assert read(html) == text
    assert not has_unseen(html)
    assert "<b>" not in html


@given(code, code)
def test_both_texts_can_be_read_off_a_diff_by_its_signs_alone(old, new):
    lines = read(compared(old, new, names=("a", "b"))).split("\n")[2:-1]
    assert "\n".join(line[1:] for line in lines if line[0] in " -") == old
    assert "\n".join(line[1:] for line in lines if line[0] in " +") == new


@pytest.mark.parametrize(
    ("name", "text", "language"),
    [
        ("command", "rm -rf /tmp/x", "bash"),
        ("content", "#!/usr/bin/env bash\nls", "bash"),
        ("query", "select id from users", "sql"),
        ("input", "DELETE FROM users", "sql"),
        ("body", '{"a": [1]}', "json"),
        ("anything", PATCH, "diff"),
        ("query", "select a good restaurant", None),
        ("body", "Select a size from the list.", None),
        ("body", "[Urgent] Call me", None),
        ("body", "- one\n+ two", None),
    ],
)
def test_code_is_told_from_prose(name, text, language):
    assert language_of(text, name) == language


def test_a_commands_end_is_not_played_down_where_the_lexer_takes_it_for_a_comment():
    (row,) = rows_of({"command": "echo 'a'#; rm x\nls"})
    assert (
        '<span class="code-string">&#x27;a&#x27;</span>#; rm x<span class="line-end">' in row.html
    )


def test_a_removed_line_that_looks_like_a_header_is_a_removal():
    styles = re.findall(r'class="line ?(\w*)"', value_html(PATCH))
    assert styles == ["file", "file", "hunk", "removed", "added", ""]


def test_a_descriptions_fenced_code_is_highlighted():
    html = markdown("```sql\nDROP TABLE t; -- <b>\u202e\n```")
    assert '<span class="code-keyword">DROP</span>' in html
    assert read(html).strip() == "DROP TABLE t; -- <b>\u202e"


@pytest.mark.parametrize(
    ("args", "names"),
    [
        ({"old_string": "a", "path": "f", "new_string": "b"}, ["old_string → new_string", "path"]),
        ({"oldText": "a", "newText": ""}, ["oldText → newText"]),
        ({"before": "a\nb", "after": "a\nc"}, ["before → after"]),
        ({"before": "2026-02-01", "after": "2026-01-01"}, ["before", "after"]),
        ({"old": "same", "new": "same"}, ["old", "new"]),
        ({"older": "a", "newer": "b"}, ["older", "newer"]),
    ],
)
def test_an_old_text_and_its_new_version_share_a_row(args, names):
    assert [row.name for row in rows_of(args)] == names


def test_a_pair_is_a_diff_in_a_list_but_not_once_it_is_masked_or_edited():
    args = {"old": "a [masked]", "new": "b"}
    assert "compared" in value_html([args])
    assert [row.name for row in rows_of(args, masked=[("old",)])] == ["old", "new"]
    assert [row.changed for row in rows_of(args, edited=args | {"new": "c"})] == [False, True]
