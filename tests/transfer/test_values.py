"""Numbers and dates: read rightly, or asked about."""

import json

import pytest

from feedback.transfer.readers.rows import UnreadableFile
from tests.transfer.files import bodies, read, sheet


def column(name, *cells, delimiter=",", **options):
    rows = [f'"{cell}"'.replace(",", "\0") for cell in cells]
    file = sheet(name, *rows).replace(",", delimiter).replace("\0", ",")
    return [body["payload"].get(name, body.get(name)) for body in bodies(file, **options)]


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        *[("0", 0), ("0.0", 0), ("FALSE", False), ("no", False), ("True", True), ("", None)],
        *[("0,75", 0.75), (".5", 0.5), ("7.5E-01", 0.75), ("+1", 1), ("１２", 12), ("n/a", None)],
        *[("−1.5", -1.5), ("(1.5)", -1.5), ("1.5-", -1.5), ("NaN", None), ("B+", "B+")],
        *[("1,234.5", 1234.5), ("1.234,5", 1234.5), ("1 234,5", 1234.5), ("1'234.5", 1234.5)],
        *[("1,234,567", 1234567), ("1.234", 1.234), ("0,125", 0.125)],
    ],
)
def test_a_score(cell, value):
    assert json.dumps(column("score", cell)) == json.dumps([value])


@pytest.mark.parametrize(
    "cell", ["#DIV/0!", "about 3", "inf", "1e999", "1,2,3", "6/5", "1/0", "120%"]
)
def test_a_score_that_is_a_slip_is_a_bad_row(cell):
    good, bad = read(sheet("score", f'"{cell}"', "1"))
    assert len(good) == 1
    assert bad == {"line 2": f"score: {cell!r} is neither a number nor true or false"}


@pytest.mark.parametrize("cell", ["4/5", "80%", "80,0 %", "8 out of 10", "0.8 / 1"])
def test_a_share_is_a_score_that_keeps_what_was_typed(cell):
    (body,) = bodies(sheet("score", f'"{cell}"'))
    assert body["payload"] == {"score": 0.8, "score_as_typed": cell}


@pytest.mark.parametrize(
    "cell", ["007", "192.168.100.200", "+4915112345678", "12e345", "1.2.3", "4111111111111111"]
)
def test_what_only_looks_like_a_number_stays_text(cell):
    assert column("extra", cell) == [cell]


def test_ids_and_comments_stay_text():
    assert column("order_id", "12") + column("comment", "5", "true") == ["12", "5", "true"]


def test_other_cells_settle_a_decimal_mark():
    assert column("tokens", "1,200", "1,234,567") == [1200, 1234567]
    assert column("tokens", "1,200", "0,5") == [1.2, 0.5]
    assert column("tokens", "1.200", "0,5", delimiter=";") == [1200, 0.5]


@pytest.mark.parametrize(
    ("cell", "point", "comma"), [("1,234", 1234, 1.234), ("1.234", 1.234, 1234)]
)
def test_a_number_that_could_be_either_asks(cell, point, comma):
    with pytest.raises(UnreadableFile, match=f"line 3, '{cell}' in score") as refusal:
        column("score", "1", cell, delimiter=";")
    assert refusal.value.option == "decimal"
    assert column("score", cell, delimiter=";", decimal="point") == [point]
    assert column("score", cell, delimiter=";", decimal="comma") == [comma]


@pytest.mark.parametrize(
    "cell",
    [
        *("2026-03-14T15:04:00Z", "2026-03-14 15:04", "2026-03-14 15:04:00 UTC", "2026/3/14 15:04"),
        *("14/03/2026 15:04", "3/14/2026 3:04 PM", "14.03.2026 15:04:00", "3/14/26, 3:04\u202fpm"),
        *("14 Mar 2026 15:04", "March 14, 2026 at 3:04 p.m.", "Sat, 14 Mar 2026 15:04:00 GMT"),
        *("1773500640", "1773500640000"),
    ],
)
def test_a_time(cell):
    assert column("occurred_at", cell) == ["2026-03-14T15:04:00+00:00"]


def test_a_time_keeps_its_offset():
    times = column("occurred_at", "2026-03-14T15:04:00+0530", "14/03/2026 15:04 -05:00")
    assert times == ["2026-03-14T15:04:00+05:30", "2026-03-14T15:04:00-05:00"]


def test_gmt_plus_two_is_ahead():
    assert column("occurred_at", "14 Mar 2026 15:04 GMT+02:00") == ["2026-03-14T15:04:00+02:00"]


@pytest.mark.parametrize("cell", ["March 2026", "March 4", "15:04", "5", "Monday", "260304"])
def test_what_a_date_lacks_is_never_filled_in(cell):
    assert list(read(sheet("occurred_at", cell))[1]) == ["line 2"]


def test_a_later_row_settles_the_order_of_day_and_month():
    assert column("occurred_at", "01/02/2026", "25/02/2026")[0].startswith("2026-02-01")
    assert column("occurred_at", "01/02/2026", "02/25/2026")[0].startswith("2026-01-02")


@pytest.mark.parametrize("others", [(), ("05/05/2026",), ("25/02/2026", "02/25/2026")])
def test_an_ambiguous_date_asks_for_a_format(others):
    with pytest.raises(UnreadableFile, match="line 2, '01/02/2026' in occurred_at") as refusal:
        column("occurred_at", "01/02/2026", *others)
    assert refusal.value.option == "date_format"


@pytest.mark.parametrize(
    ("given", "day"),
    [("day-first", "2003-02-01"), ("month-first", "2003-01-02"), ("%y/%m/%d", "2001-02-03")],
)
def test_a_format_is_followed(given, day):
    assert column("occurred_at", "01/02/03", date_format=given)[0].startswith(day)


def test_a_time_that_is_none_is_a_bad_row():
    cells = ("31/02/2026", "46095.6", "2026-03-14 15:04 PST", "02/25/2026", "25/02/2026")
    good, bad = read(sheet("occurred_at", *cells), date_format="day-first")
    assert (len(good), list(bad)) == (1, ["line 2", "line 3", "line 4", "line 5"])
    assert "Format the column as dates" in bad["line 3"]
