import pytest

from feedback.domain.edits import label_edit, removed_phrases, text_of


@pytest.mark.parametrize(
    ("original", "corrected", "labels", "paths"),
    [
        ({"amount": 40, "id": "A"}, {"id": "A", "amount": 45}, ["change_number"], ["amount"]),
        ({"rows": [{"n": 1}]}, {"rows": [{"n": 2}]}, ["change_number"], ["rows.0.n"]),
        ({"order": "A-1041"}, {"order": "A-1042"}, ["change_number"], ["order"]),
        ({"to": "a@x.example"}, {"to": "b@x.example"}, ["change_link"], ["to"]),
        ({"cc": []}, {"cc": ["b@x.example"]}, ["change_link"], ["cc.0"]),
        ({"status": "cancelled"}, {"status": "ok"}, ["other"], ["status"]),
        ({"force": True}, {"force": 1}, ["other"], ["force"]),
        ({"a": 1}, {"b": None}, ["other"], ["a", "b"]),
        ({"ids": [1, 2, 3]}, {"ids": [2, 3]}, ["other"], ["ids.0"]),
        ({"a": {}}, {"a": []}, ["other"], ["a"]),
        ({"a": 1, "b": "it's\n"}, {"b": "it’s\r\n", "a": 1.0}, [], []),
        (40, 45, ["change_number"], []),
        (None, None, [], []),
    ],
)
def test_arguments(original, corrected, labels, paths):
    summary = label_edit(original, corrected)
    assert (summary.labels, summary.changed_paths) == (labels, paths)


def test_each_changed_string_is_read_as_a_text():
    original = {"subject": "Your refund", "body": "Hi Al,\n\nSorry for the long wait. It is paid."}
    corrected = {"subject": "Your refund", "body": "Dear Al,\n\nIt is paid."}
    summary = label_edit(original, corrected)
    assert summary.labels == ["reduce_length", "remove_warmth", "change_greeting"]
    assert (summary.original_words, summary.corrected_words) == (12, 7)
    assert removed_phrases(original, corrected) == ["sorry for the long wait"]


def test_the_text_of_arguments_is_their_strings():
    assert text_of({"a": "One", "b": [2, {"c": "Two"}, None, ""]}) == "One\n\nTwo"
    assert text_of(" As it is\r\n") == " As it is\r\n"
    assert text_of({"amount": 4}) == ""


def test_a_change_past_what_is_read_still_counts():
    rows = list(range(20_000))
    summary = label_edit({"rows": [*rows, 1]}, {"rows": [*rows, 2]})
    assert (summary.labels, summary.changed_paths) == (["other"], [])


def test_paths_are_few_and_short():
    assert len(label_edit([0] * 500, [1] * 500).changed_paths) == 100
    original, corrected = 1, 2
    for _ in range(300):
        original, corrected = [original], [corrected]
    assert label_edit(original, corrected).changed_paths == [".".join("0" * 30)]
