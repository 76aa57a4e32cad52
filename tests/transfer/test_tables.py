"""CSV and TSV as people save them."""

import csv
import io
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from feedback.client.errors import Invalid
from feedback.transfer.readers import files
from feedback.transfer.readers.rows import LONGEST_ROW, NOT_TEXT, UnreadableFile
from tests.transfer.files import HEADER, bodies, read, sheet, survey_of, targets

PLAIN = sheet("score,passed,comment", '0,false,"Très bien, merci"', "0.75,true,café")
SEMICOLONS = PLAIN.replace(",", ";").replace("bien;", "bien,")
HEAD, FIRST, SECOND = PLAIN.splitlines()
PAYLOADS = [
    {"score": 0, "passed": False, "comment": "Très bien, merci"},
    {"score": 0.75, "passed": True, "comment": "café"},
]
SAVED = {
    **{name: PLAIN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")},
    **{name: PLAIN.encode(name) for name in ("utf-32", "cp1252")},
    "crlf": PLAIN.replace("\n", "\r\n"),
    "cr": PLAIN.replace("\n", "\r"),
    "no last line end": PLAIN.rstrip(),
    "semicolons": SEMICOLONS,
    "decimal commas": SEMICOLONS.replace("0.75", "0,75"),
    "tabs": SEMICOLONS.replace(";", "\t"),
    "sep line": f"sep=^\n{SEMICOLONS.replace(';', '^')}",
    "title": f"Feedback, March\nExported by: Kim,,\n\n{PLAIN}",
    "fence": f"```csv\n{PLAIN}```\n",
    "empty rows": f"{HEAD}\n \n{FIRST}\n,,,,,,\n{SECOND}\n\n,,\n",
    "header in words": PLAIN.replace(HEAD, HEAD.title().replace("_", " ").replace(",", " ,")),
    "spaces": PLAIN.replace(",", ", ").replace("bien, ", "bien,").replace('merci"', 'merci" '),
    "trailing delimiter": PLAIN.replace("\n", ",\n"),
    "pandas index": f",{HEAD}\n0,{FIRST}\n1,{SECOND}\n",
    "joined files": f"{HEAD}\n{FIRST}\n\ufeff{HEAD}\n{SECOND}\n",
    "capitals": PLAIN.replace("false", "FALSE").replace("human,rating", "Human.,RATING"),
    "decomposed accents": unicodedata.normalize("NFD", PLAIN),
}


@pytest.mark.parametrize("way", SAVED)
def test_however_it_was_saved_it_reads_the_same(way):
    assert bodies(SAVED[way]) == [
        {
            "source": "human",
            "category": "rating",
            "target": {"type": "run", "id": target_id},
            "payload": payload,
            "metadata": {},
        }
        for target_id, payload in zip(("r1", "r2"), PAYLOADS, strict=True)
    ]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Очень хорошо", "cp1251"),
        ("Dziękuję, to było złe", "cp1250"),
        ("非常好的回答", "gbk"),
        ("とても良い", "shift_jis"),
        ("좋은 답변", "euc_kr"),
        ("it’s 5 €", "cp1252"),
        ("città", "cp1252"),
    ],
)
def test_a_code_page_is_told_and_said_to_be_a_guess(text, encoding):
    file = sheet("comment", "fine", f'"{text}"').encode(encoding)
    assert bodies(file)[1]["payload"] == {"comment": text}
    assert survey_of(file).description.endswith("(a guess)")


@pytest.mark.parametrize(("saved_as", "named"), [("mac_roman",) * 2, ("utf-8-sig", "utf-8")])
def test_a_named_encoding_is_followed(saved_as, named):
    file = f'"comment",{HEADER}\nTrès,human,rating,run,r1'.encode(saved_as)
    assert bodies(file, encoding=named)[0]["payload"] == {"comment": "Très"}


def test_an_accent_past_the_sample_is_reported_and_never_misread(monkeypatch):
    monkeypatch.setattr(files, "_SAMPLE", 100)
    file = sheet("comment", "x" * 100, "Très")
    assert read(file)[1] == {"line 3": NOT_TEXT}
    assert bodies(file, encoding="utf-8")[1]["payload"] == {"comment": "Très"}


@pytest.mark.parametrize("sample", [100, 101])
def test_the_sample_may_end_within_a_character(monkeypatch, sample):
    monkeypatch.setattr(files, "_SAMPLE", sample)
    assert bodies(sheet("comment", "é" * 50))[0]["payload"] == {"comment": "é" * 50}


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_only_accent_may_come_late(encoding):
    file = sheet("comment", *["x" * 100_000] * 7, "Très bien").encode(encoding)
    assert bodies(file)[-1]["payload"] == {"comment": "Très bien"}


def test_a_broken_byte_in_utf8_spoils_only_its_row():
    file = sheet("comment", "éééé", "X", "ü").encode().replace(b"X", b"\xc3")
    good, bad = read(file, encoding="utf-8")
    assert [body["payload"]["comment"] for body in good] == ["éééé", "ü"]
    assert bad == {"line 3": "holds bytes that are not text in the file's encoding"}


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        (b"", "is empty"),
        (b"PK\x03\x04...", "Unpack an archive"),
        (b"\x1f\x8b\x08", "If it is compressed, unpack it"),
        (b"just words\n", "has no header"),
        (PLAIN.encode("utf-16")[:-1], "is cut short"),
        (sheet("score,Score ", "1,2"), "2 columns named 'score'"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(file, cause):
    with pytest.raises(UnreadableFile, match=cause):
        read(file)


@pytest.mark.parametrize(
    "options", [{"encoding": "rot13"}, {"date_format": "%Y"}, {"decimal": "."}]
)
def test_a_wrong_option_is_named(options):
    with pytest.raises(Invalid, match=f"^{next(iter(options))}: must"):
        read(PLAIN, **options)


@pytest.mark.parametrize("later", ['"quoted, and closed"', "bare"])
def test_a_quote_that_is_not_closed_takes_no_other_row_with_it(later):
    good, bad = read(sheet("comment", '"two\nlines"', '"oops', "fine", later))
    assert targets(good) == ["r1", "r3", "r4"]
    assert good[0]["payload"] == {"comment": "two\nlines"}
    assert list(bad) == ["line 4"]
    assert "quote" in bad["line 4"]


def test_cells_are_never_moved_to_other_columns():
    good, bad = read(sheet("comment,score", "one, two,1", "1", "fine,1"))
    assert targets(good) == ["r3"]
    assert bad["line 2"].startswith("has 7 cells under 6 columns")
    assert bad["line 3"] == "has 5 of the header's 6 cells"


def test_tsv_need_not_quote():
    (body,) = bodies(sheet("comment", '"Great" she said').replace(",", "\t"))
    assert body["payload"] == {"comment": '"Great" she said'}


def test_a_huge_cell_is_read_and_an_endless_one_is_one_bad_row():
    good, bad = read(sheet("comment", "x" * 500_000, "y" * (LONGEST_ROW + 9), "fine"))
    assert [len(body["payload"]["comment"]) for body in good] == [500_000, 4]
    assert bad["line 3"].startswith("is too long")


def test_the_report_says_what_the_file_was_taken_for():
    described = survey_of(f"Title\n{SEMICOLONS}".encode("cp1252")).description
    assert described.endswith("as CSV in cp1252 (a guess), with its header on line 2")


@settings(max_examples=30)
@given(
    st.lists(st.text('ab ,;\t|"\r\n', max_size=8).map("<{}>".format), min_size=1, max_size=4),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_a_csv_writer_wrote_comes_back(comments, delimiter, quoting):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, quoting=quoting)
    writer.writerow([*HEADER.split(","), "comment"])
    writer.writerows(["human", "rating", "run", "r", comment] for comment in comments)
    assert [body["payload"]["comment"] for body in bodies(text.getvalue())] == comments
