"""What a reviewer's browser is given."""

import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from feedback.client.wire import limits
from tests.reviews.console.scenes import PausedThread, question
from tests.support import samples, team
from tests.support.files import HTML, PDF, PNG, SVG, attached, one_of_each, picture
from tests.support.problems import problem
from tests.support.visitors import Visitor

pytestmark = pytest.mark.storage

TEXT, DOWNLOAD = "text/plain; charset=utf-8", "application/octet-stream"
SERVED = {
    **{
        kind: (attached("a", picture(kind=kind)), f"image/{kind.lower()}")
        for kind in ("PNG", "JPEG", "GIF", "WEBP", "AVIF")
    },
    "PDF": (attached("a.pdf", PDF), "application/pdf"),
    "script": (attached("a.js", b"alert(1)", media_type="text/javascript"), TEXT),
    "XML": (attached("a.xml", SVG), TEXT),
    "SVG": (attached("a.svg", SVG), DOWNLOAD),
    "HTML": (attached("a", HTML, media_type="Text/HTML; charset=utf-8"), DOWNLOAD),
    "HTML that claims to be a picture": (attached("a.png", HTML, media_type="image/png"), TEXT),
    "HTML that claims to be a PDF": (attached("a.pdf", HTML), TEXT),
    "a picture that claims to be HTML": (attached("a.html", PNG + HTML), "image/png"),
    "HTML behind a picture's signature": (attached("a.png", PNG[:8] + HTML), DOWNLOAD),
    "a picture of 81 megapixels": (
        attached("a", picture(0, size=(9000, 9000), mode="1")),
        DOWNLOAD,
    ),
    "an archive": (attached("a.zip", b"PK\3\4\0", media_type="x\r\nSet-Cookie: a=b"), DOWNLOAD),
}


@pytest.fixture
def kim(project):
    return Visitor(project.member("kim"))


def fetch(visitor, request, index=0):
    return visitor.client.get(f"/requests/{request['id']}/attachments/{index}/")


@pytest.mark.parametrize("kind", SERVED)
def test_only_the_content_decides_how_a_file_is_served(project, kim, kind):
    file, content_type = SERVED[kind]
    request = project.agent.file(attachments=[file])

    by_api = project.agent.get(f"/requests/{request['id']}/attachments/0")
    for headers in (fetch(kim, request).headers, by_api.headers):
        assert headers["Content-Type"] == content_type
        assert headers["Content-Disposition"].startswith("attachment") == (content_type == DOWNLOAD)
        assert headers["Content-Security-Policy"].startswith("sandbox; default-src 'none'")
        assert headers["X-Content-Type-Options"] == "nosniff"
        assert "no-store" in headers["Cache-Control"]


@pytest.mark.parametrize(
    ("name", "content", "saved_as"),
    [
        ("../../.ssh/config", b"\xff", "config.bin"),
        ("C:\\Users\\kim\\a.zip", b"\xff", "a.zip"),
        ('a"\r\nSet-Cookie: b.zip', b"\xff", "a___Set-Cookie_ b.zip"),
        ("photo\u202egpj.exe", b"\xff", "photo_gpj.exe"),
        ("a.html", PNG, "a.html.png"),
        ("IMG_1.JPEG", picture(kind="JPEG"), "IMG_1.JPEG"),
        ("..", PNG, "file.png"),
    ],
    ids=range(7),
)
def test_a_file_is_saved_under_a_name_that_hides_nothing(project, kim, name, content, saved_as):
    response = fetch(kim, project.agent.file(attachments=[attached(name, content)]))
    assert response["Content-Disposition"].endswith(f'; filename="{saved_as}"')


@settings(max_examples=20, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(name=st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=300))
def test_any_name_can_be_filed_shown_and_served(project, kim, name):
    request = project.agent.file(attachments=[attached(name + "<u>.exe", b"\xff")])
    assert "<u>" not in kim.open(request).html
    disposition = fetch(kim, request)["Content-Disposition"]
    assert re.fullmatch(r"attachment; [ -~]+\.exe\"?", disposition)


def test_each_page_that_shows_the_question_shows_its_files(project, kim):
    team.queue(project, allow_bulk=True)
    request = project.agent.file(samples.approval(), attachments=one_of_each())
    auditor, href = (
        Visitor(project.member("al", "auditor")),
        f"/requests/{request['id']}/attachments",
    )

    audit = auditor.open(f"/admin/reviews/request/{request['id']}/change/")
    for page in (
        kim.open(request),
        auditor.open(request),
        kim.open("/bulk/", id=request["id"]),
        audit,
    ):
        assert re.findall('<img src="(/requests.*?)"', page.html) == [f"{href}/0/"]
        assert {each for each in page.links if href in each} == {f"{href}/{n}/" for n in range(4)}
        for said in (
            *("Open invoice.pdf", "Download logo.svg", "00700 scanned", "This is only its start."),
            *("the desk fetches nothing", "Open it at shop.example"),
            "unboxing.mov video/quicktime · 45.8 MB Left out: it is larger than the desk takes.",
        ):
            assert said in page.text
        assert "00899 scanned" not in page.text
    assert request["attachments"][0]["sha256"] in audit.text
    assert "Matches its digest" in audit.text
    assert b"00899 scanned" in fetch(kim, request, 2).content
    assert [fetch(kim, request, index).status_code for index in (4, 6, 10**30)] == [404] * 3


def test_many_long_texts_make_no_long_page(project, kim):
    files = [{"text": f"Number {n}. " + "é" * 50_000} for n in range(20)]
    page = kim.open(project.agent.file(attachments=files))
    assert (page.text.count("Read all of it"), "Number 19. éé" in page.text) == (20, True)
    assert page.text.count("é") < 8192


def test_text_and_addresses_stay_text(project, kim):
    files = [attached("a.txt", HTML + "\u202e".encode()), {"url": "javascript:alert(1)"}]
    page = kim.open(project.agent.file(attachments=[*files, attached("empty.txt", b"")]))
    assert HTML.decode() + "U+202E" in page.text
    assert "javascript:alert(1)" in page.text
    assert "<script>" not in page.html
    assert not any(link.startswith("javascript") for link in page.links)


def test_a_message_names_its_files(project, kim):
    said = [{"role": "user", "files": ["dent.png", "image"]}]
    page = kim.open(PausedThread(project.agent, question(messages=said)).request)
    assert "With dent.png, image" in page.text
    assert "not shown here" not in page.text

    page = kim.open(PausedThread(project.agent, held_messages=said).request)
    assert "With dent.png, image. Files that come after the question are not shown" in page.text


def test_an_earlier_call_with_other_files_is_not_called_the_same(project, kim):
    thread = PausedThread(project.agent, question(attachments=[attached("a", PNG)]))
    project.reviewer.decide(thread.request, "reject")
    (later,) = thread.report(pauses=[question("second", attachments=[attached("a", PDF)])])
    assert "Differs" in kim.open(later).text


def test_nobody_gets_a_file_without_signing_in(project):
    response = fetch(Visitor(), project.agent.file(attachments=[attached("a.png")]))
    assert (response.status_code, response.content) == (302, b"")


def test_the_api_holds_files_and_the_rest_each_to_its_own_limit(project, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ITEM_BYTES", 1000)
    monkeypatch.setattr(limits, "MAX_ATTACHMENT_BYTES", 5000)
    files = [attached("a", b"a" * 5000), attached("b", b"b" * 5001)]

    for request in (
        project.agent.file(attachments=files),
        PausedThread(project.agent, question(attachments=files)).request,
    ):
        assert [each["left_out"] for each in request["attachments"]] == [None, "too_large"]
    body = {"title": "t", "prompt": "x" * 1000, "attachments": files}
    problem(project.agent.post("/requests", json=body), 413)
    problem(project.agent.post("/requests", json=body | {"attachments": [{"text": ""}] * 101}), 422)
