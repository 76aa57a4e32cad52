import pytest
from django.test import Client


@pytest.fixture
def stylesheet(settings, tmp_path):
    (folder := tmp_path / "static").mkdir()
    (tmp_path / "private.txt").write_text("beside the folder")
    settings.STATICFILES_DIRS = [folder]
    (file := folder / "a.css").write_text("p { color: black }")
    return file


def test_a_file_that_changes_under_a_running_server_is_sent_as_it_now_is(db, stylesheet):
    browser = Client()
    for text in ("p { color: black }", "p {}", "p { color: black; margin: 0 }"):
        stylesheet.write_text(text)
        response = browser.get("/static/a.css")
        assert (b"".join(response), int(response["Content-Length"])) == (text.encode(), len(text))
    stylesheet.unlink()
    assert browser.get("/static/a.css").status_code == 404


def test_what_is_no_static_file_is_not_found(db, stylesheet):
    browser = Client()
    for name in ("", "admin", "a.css/b", "%00", "%ff", "x" * 5000, "../private.txt", "/a.css"):
        assert browser.get(f"/static/{name}").status_code == 404, name
