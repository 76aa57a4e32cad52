"""Files in the digest, the log, erasure and evidence."""

import json
from base64 import b64decode

import pytest

from feedback.client.documents import digest_of
from feedback.log.models import Content
from feedback.log.verify import Tampered, rebuild, verify
from feedback.records.erasure.retention import apply_retention
from reviews.models import File, Request
from tests.records.erasure.scenes import erase
from tests.reviews.audit.test_evidence import download, export, faults, today
from tests.reviews.console.scenes import PausedThread, question
from tests.support.files import PDF, PNG, attached, encoded, sha256
from tests.support.problems import problem
from tests.support.visitors import Visitor
from tests.support.waits import eventually

pytestmark = pytest.mark.storage

BOTH = [attached("zebulon.png"), attached("b.pdf", PDF)]


def stored(project):
    return sorted(File.objects.filter(project=project.id).values_list("sha256", flat=True))


def get(api, request, index=0):
    return api.get(f"/requests/{request['id']}/attachments/{index}")


def test_the_digest_covers_the_files_and_is_as_it_was_without_any(project):
    bare, with_files = project.agent.file(), project.agent.file(attachments=BOTH)

    def as_in_the_first_release(request):
        return [request["id"], 1, ["A question", "Ship it?", None, None, None], [], None, None]

    assert bare["digest"] == digest_of(as_in_the_first_release(bare))
    files = Request.objects.get(pk=with_files["id"]).attachments
    assert [each["sha256"] for each in files] == [sha256(PNG), sha256(PDF)]
    assert with_files["digest"] == digest_of([*as_in_the_first_release(with_files), files])


def test_a_file_is_kept_once_and_goes_with_the_last_request_that_has_it(project, other_project):
    first, second = project.agent.file(attachments=BOTH), project.agent.file(attachments=BOTH[:1])
    theirs = other_project.agent.file(attachments=BOTH)
    assert stored(project) == sorted([sha256(PNG), sha256(PDF)])

    erase(project, feedback_id=first["feedback_id"])
    assert stored(project) == [sha256(PNG)]
    problem(get(project.agent, first), 404)
    assert project.agent.fetch(first)["attachments"] == []
    assert get(project.agent, second).content == PNG

    erase(project, feedback_id=second["feedback_id"])
    assert stored(project) == []
    log = "".join(Content.objects.filter(entry__project=project.id).values_list("body", flat=True))
    assert "zebulon" not in log
    assert sha256(PNG) not in log
    assert get(other_project.agent, theirs).content == PNG


def test_a_hash_gets_nobody_another_agents_file(project):
    project.agent.file(attachments=BOTH)
    body = {"title": "t", "prompt": 1, "attachments": [{"sha256": sha256(PNG)}]}
    problem(project.key(name="other").post("/requests", json=body), 422)


def test_retention_takes_the_files_of_closed_requests_only(project):
    project.reviewer.decide(project.agent.file(attachments=BOTH))
    project.agent.file(attachments=BOTH[:1])
    project.admin.ok("PUT", "/retention", {"erase_after": 0.001})
    eventually(lambda: apply_retention(project.id))
    assert stored(project) == [sha256(PNG)]


def test_a_request_that_is_asked_again_has_the_files_as_its_own(project):
    earlier = PausedThread(project.agent, question(attachments=BOTH)).request
    project.admin.ok("POST", f"/requests/{earlier['id']}/cancel")

    again = project.reviewer.ok("POST", f"/requests/{earlier['id']}/ask-again")
    erase(project, feedback_id=earlier["feedback_id"])

    assert again["attachments"] == earlier["attachments"]
    assert get(project.reviewer, again, 1).content == PDF


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda files: files.update(content=PDF), "has a file that does not match its hash"),
        (lambda files: files.delete(), "has lost its file"),
    ],
)
def test_a_file_that_was_tampered_with_is_found_and_not_served(project, spoil, said):
    request = project.agent.file(attachments=BOTH[:1])
    spoil(File.objects.filter(project=project.id))

    with pytest.raises(Tampered, match=f"request {request['id']} {said}"):
        verify(project.row)
    assert "verifylog" in problem(get(project.reviewer, request), 409)["detail"]
    auditor = Visitor(project.member("al", "auditor"))
    page = auditor.open(f"/admin/reviews/request/{request['id']}/change/")
    assert "Does not match its digest" in page.text
    erase(project, feedback_id=request["feedback_id"])


def test_an_erased_file_that_is_put_back_is_found(project):
    request = project.agent.file(attachments=BOTH[:1])
    file = File.objects.get(project=project.id)
    erase(project, feedback_id=request["feedback_id"])
    file.save()
    with pytest.raises(Tampered, match=f"file {sha256(PNG)} is not in the log"):
        verify(project.row)
    file.delete()


def test_rebuild_puts_back_the_list_of_files(project):
    request = project.agent.file(attachments=BOTH)
    Request.objects.filter(pk=request["id"]).update(attachments=[])
    assert "`attachments`" in str(*rebuild(project.row))
    assert project.agent.fetch(request) == request


def test_evidence_holds_its_own_requests_files_and_the_script_checks_them(project):
    request = project.reviewer.decide(project.agent.file(attachments=BOTH[:1]))
    project.agent.file(attachments=BOTH)
    auditor = Visitor(project.member("al", "auditor"))

    evidence = export(auditor, request=request["id"])

    assert [b64decode(each["data"]) for each in evidence["files"]] == [PNG]
    assert sha256(PNG) in download(auditor, format="csv", **today()).decode()
    evidence["files"][0]["data"] = encoded(PDF)
    assert f"File {sha256(PNG)} is missing or was changed." in faults(evidence)
    erase(project, feedback_id=request["feedback_id"])
    assert sha256(PNG) not in json.dumps(export(auditor, request=request["id"]))
