import json

import pytest

from tests.benchmarks.labels import read_pairs, scores, table


def test_precision_and_recall_are_counted_by_label(tmp_path):
    amount = {"original": "It is $4.", "corrected": "It is $5."}
    pairs = [amount | {"labels": ["change_number"]}, amount | {"labels": ["other", "add_warmth"]}]
    path = tmp_path / "pairs.jsonl"
    path.write_text("".join(f"{json.dumps(pair)}\n" for pair in pairs))
    rows = table(scores(read_pairs(path))).splitlines()
    assert "| `change_number` | 0.50 | 1.00 | 1 |" in rows
    assert "| `other` | - | 0.00 | 1 |" in rows
    assert rows[-1] == "| **Overall** | 0.50 | 0.33 | 3 |"


@pytest.mark.parametrize("line", ["{", "[]", '{"original": "", "corrected": "", "labels": ["x"]}'])
def test_a_bad_pair_is_reported_with_its_line(tmp_path, line):
    path = tmp_path / "pairs.jsonl"
    path.write_text(f"\n{line}\n")
    with pytest.raises(ValueError, match=r"pairs\.jsonl, line 2"):
        read_pairs(path)
