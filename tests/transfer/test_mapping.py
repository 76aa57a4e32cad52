"""Sheets with columns of their own, as text and as workbooks."""

import io
from datetime import date, datetime

import openpyxl
import pytest

from feedback.transfer.readers.rows import UnreadableFile
from tests.transfer.files import HEADER, bodies, imported, read, survey_of, workbook

REVIEWS = [
    ["Reviews, spring"],
    [],
    ["Ticket", "Checked by", "Rating", "Notes", "Date"],
    ["H-1", "Ada", "n0pe", "Lost", date(2026, 4, 16)],
    ["H-2", "Ada", "3/4", "Curt", date(2026, 4, 17)],
    [1003, "Bo", "50%", "", date(2026, 4, 18)],
    ["H-4", "Bo", "great", "", date(2026, 4, 19)],
    ["", "Bo", 1, "", date(2026, 4, 20)],
    ["H-6", "Bo", "", "Unsure", ""],
]


def as_text(rows):
    return "".join(";".join(map(str, cells)) + "\n" for cells in rows)


def offered(file, **options):
    with pytest.raises(UnreadableFile) as question:
        survey_of(file, **options)
    assert question.value.option == "target_column"
    return {name: value for name, value in question.value.offer["mapping"].items() if value}


@pytest.mark.parametrize(("unit", "save"), [("line", as_text), ("row", lambda r: workbook(A=r))])
def test_a_mapping_is_offered_and_followed(project, unit, save):
    file = save(REVIEWS)
    mapping = offered(file)
    assert mapping == {
        "target_column": "Ticket",
        "score_column": "Rating",
        "comment_column": "Notes",
        "date_column": "Date",
        "target_type": "ticket",
    }
    first, second, _, last = read(file, **mapping)[0]
    assert first == {
        "source": "human",
        "category": "rating",
        "target": {"type": "ticket", "id": "H-2"},
        "payload": {"score": 0.75, "score_as_typed": "3/4", "checked_by": "Ada", "comment": "Curt"},
        "metadata": {},
        "occurred_at": "2026-04-17T00:00:00+00:00",
    }
    assert (second["target"]["id"], second["payload"]["score"]) == ("1003", 0.5)
    assert (last["category"], "occurred_at" in last) == ("comment", False)
    assert imported(project, file, **mapping).causes == {
        f"{unit} 4": "Rating: 'n0pe' is neither a number nor true or false",
        f"{unit} 7": "Rating: 'great' is neither a number nor true or false",
        f"{unit} 8": "Ticket: is required",
    }


@pytest.mark.parametrize(
    ("header", "guess"),
    [
        ("Trace ID,CSAT score", {"target_column": "Trace ID", "score_column": "CSAT score"}),
        ("id,conversationId", {"target_column": "conversationId", "id_column": "id"}),
        ("Closed at,Date,Customer", {"date_column": "Date", "subject_column": "Customer"}),
        ("a,b", {}),
    ],
)
def test_guesses(header, guess):
    assert {n: v for n, v in offered(header).items() if n != "target_type"} == guess


def test_json_is_mapped_too_and_a_thread_stays_a_thread():
    file = '{"threadId": "t1", "stars": 2, "user": "ann"}'
    (body,) = bodies(file, **offered(file))
    assert (body["target"], body["subject_id"]) == ({"type": "thread", "id": "t1"}, "ann")
    assert (body["execution_context"], body["payload"]) == ({"thread_id": "t1"}, {"score": 2})


@pytest.mark.parametrize("label", ["Total", "Grand total:", "AVERAGE"])
def test_a_row_of_totals_is_no_feedback(label):
    good, bad = read(f"Case,Score\nTotal recall,2\n{label},2\n", target_column="Case")
    assert [body["target"]["id"] for body in good] == ["Total recall"]
    assert bad == {"line 3": f"Case: {label!r} sums up other rows, and is no feedback"}


def test_words_are_grades_where_no_score_is_a_number():
    found = bodies("Run,Score\nr1,good\nr2,B+\n", target_column="run")
    assert [body["payload"]["score"] for body in found] == ["good", "B+"]


def test_a_column_that_only_has_the_desks_name_is_kept():
    file = "Run,Stars,Score,Source\nr1,4,high,Zendesk\n"
    (body,) = bodies(file, target_column="Run", score_column="Stars", source="human")
    assert body["payload"] == {"score": 4, "sheet_score": "high", "sheet_source": "Zendesk"}
    assert body["source"] == "human"


def test_a_workbooks_cells_keep_their_types():
    usual, at = ["human", "rating", "run"], datetime(2026, 2, 1, 9, 30)  # noqa: DTZ001
    rows = [
        [*HEADER.split(","), "date", "score", "passed", "comment"],
        [*usual, 12, at, 1.234, True, 2.5],
        [*usual, "007", at, 0.1 + 0.2, False, "é"],
        [*usual, "r3", at, "#DIV/0!"],
    ]
    file = workbook(Empty=[], Notes=[["to", "do"]], Scores=rows)
    good, bad = read(file, decimal="comma")
    assert [(body["target"]["id"], body["payload"]) for body in good] == [
        ("12", {"score": 1.234, "passed": True, "comment": "2.5"}),
        ("007", {"score": 0.3, "passed": False, "comment": "é"}),
    ]
    assert good[0]["occurred_at"] == "2026-02-01T09:30:00+00:00"
    assert bad == {"row 4": "score: '#DIV/0!' is neither a number nor true or false"}


def test_no_sheet_of_feedback_is_passed_over_in_silence():
    may, june = ([HEADER.split(","), ["human", "rating", "run", run]] for run in ("r5", "r6"))
    file = workbook(May=may, June=june)
    for given in ({}, {"sheet": "July"}):
        with pytest.raises(UnreadableFile, match="sheets: May, June"):
            survey_of(file, **given)
    assert bodies(file, sheet="June")[0]["target"]["id"] == "r6"


@pytest.mark.parametrize("stray", ["XFD1048576", "CA1000000"])
def test_a_stray_cell_far_away_is_refused_and_ends_no_process(stray):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active["A1"] = book.active[stray] = "x"
    book.save(file)
    with pytest.raises(UnreadableFile, match="stray cell"):
        survey_of(file.getvalue())
