"""JSON and JSON Lines as people save them."""

import json
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from feedback.transfer.readers import documents, files
from feedback.transfer.readers.rows import UnreadableFile
from tests.transfer.files import bodies, json_lines, read, row, survey_of, targets

ROWS = [row("r1", score=0, note='é ] } " ,'), row("r2", score=False, items=[{"n": 10**30}])]
LINES, PRETTY = json_lines(*ROWS), json.dumps(ROWS, indent=2, ensure_ascii=False)
SAVED = {
    "lines": LINES,
    "lines, with a mark and crlf": f"\ufeff{LINES}".replace("\n", "\r\n"),
    "lines, with cr": LINES.replace("\n", "\r"),
    "lines, with commas": LINES.replace("\n", ",\n\n"),
    "lines, in a fence": f"```json\n// export\n{LINES}```",
    "array": json.dumps(ROWS),
    "array, indented": PRETTY,
    "array, a row a line": "[\n" + ",\n".join(LINES.splitlines()) + "\n]",
    "array, in utf-16": PRETTY.encode("utf-16"),
    "array, in a fence": f"```json\n// export\n{PRETTY}\n```",
    "array, with last commas": PRETTY.replace("\n  }", ",\n  }").replace("\n]", ",\n]"),
    "wrapper": json.dumps({"meta": {"page": 1}, "data": ROWS, "next_cursor": None}),
    "wrapper, indented": json.dumps({"count": 2, "items": ROWS, "more": [1]}, indent=1),
    "a page a line": json_lines(*({"data": [each]} for each in ROWS)),
    "as jq prints": "\n".join(json.dumps(each, indent=2) for each in ROWS),
    "numbers as text": LINES.replace(": 0,", ': "0",'),
}


@pytest.mark.parametrize("way", SAVED)
def test_however_it_was_saved_it_reads_the_same(way):
    payloads = json.dumps([body["payload"] for body in bodies(SAVED[way])])
    assert payloads == json.dumps([dict(list(each.items())[4:]) for each in ROWS])


def test_a_bad_line_loses_no_other():
    deep, digits = "[" * 100_000, '{"score": ' + "9" * 5000 + "}"
    lines = ['{"source": "hum', json.dumps(row("r2")), "7", deep, digits, json.dumps(row("r6"))]
    good, bad = read("\n".join(lines))
    assert targets(good) == ["r2", "r6"]
    assert bad == {
        "line 1": "is not JSON: unterminated string",
        "line 3": "is not a JSON object",
        "line 4": "is nested too deeply",
        "line 5": "holds a number with too many digits",
    }


@pytest.mark.parametrize("indent", [2, None])
@pytest.mark.parametrize(
    "damage", ['"r2" "x"', "oops", "'r2'", '["r2",,]', pytest.param("9" * 5000, id="digits")]
)
def test_broken_syntax_in_an_array_says_where_reading_stopped(damage, indent):
    text = json.dumps([row("r1"), row("r2"), row("r3")], indent=indent).replace('"r2"', damage)
    good, bad = read(text)
    assert targets(good) == ["r1"]
    cause = "the file is not JSON from here on, and no later row was read"
    assert bad == {f"line {12 if indent else 1}": cause}


def test_an_item_that_is_no_row_loses_no_other():
    text = json.dumps([row("r1"), 7, row("X"), row("r4", score=float("nan"))], indent=2)
    good, bad = read(text.encode().replace(b"X", b"\xff"), encoding="utf-8")
    assert [(body["target"]["id"], body["payload"]) for body in good] == [("r1", {}), ("r4", {})]
    assert bad == {
        "line 8, item 2": "is not a JSON object",
        "line 9, item 3": "holds bytes that are not text in the file's encoding",
    }


@pytest.mark.parametrize("lost", [2, 30])
def test_a_file_that_was_cut_short_says_so(lost):
    good, bad = read(json.dumps({"data": [row("r1"), row("r2")]})[:-lost])
    assert targets(good)[0] == "r1"
    assert len(bad) == 1


def test_an_endless_item_is_one_bad_row_and_an_endless_text_is_refused(monkeypatch):
    monkeypatch.setattr(documents, "LONGEST_ROW", 1000)
    monkeypatch.setattr(documents, "_BLOCK", 100)
    good, bad = read(json.dumps([row("r1", x=['}"'] * 1000), row("r2")]))
    assert targets(good) == ["r2"]
    assert bad["line 1, item 1"].startswith("is too long")
    with pytest.raises(UnreadableFile, match="line 1: the file has a value here that is too long"):
        read(json.dumps([row("r1", x="x" * 5000)]))


def test_a_large_array_is_never_in_memory_whole(monkeypatch):
    monkeypatch.setattr(files, "_SAMPLE", 1 << 16)
    file = json.dumps({"data": [row(comment="x" * 10_000)] * 1000}).encode()
    tracemalloc.start()
    try:
        assert survey_of(file).rows == 1000
        assert tracemalloc.get_traced_memory()[1] < len(file) / 4
    finally:
        tracemalloc.stop()


_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text('a"\\{}[],:\n/# ', max_size=6),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("ab", max_size=2), inner),
    max_leaves=6,
)


@settings(max_examples=30)
@given(st.lists(_VALUES, min_size=1, max_size=4), st.sampled_from([None, 0, 2]), st.integers(1, 40))
def test_it_matters_not_where_a_block_of_text_ends(values, indent, block):
    rows = [row(payload={"v": value}) for value in values]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(documents, "_BLOCK", block)
        found = bodies(json.dumps(rows, indent=indent))
    assert [body["payload"]["v"] for body in found] == values
