"""The console says so before a change leaves requests that nobody can finish."""

import pytest

from feedback.access.models import Member
from reviews.models import Queue
from tests.support.problems import log_length
from tests.support.team import queue, refund
from tests.support.visitors import Visitor

MEMBERS = "/settings/members/"
ONE_OF_TWO = "The queue “default” needs 2 approvals, and only 1 person may give one."
WARNING = ONE_OF_TWO.replace("The", "After this change, the") + " Nobody could finish"


@pytest.fixture
def ada(project):
    return Visitor(project.member("admin", "admin"))


@pytest.fixture
def waiting(project):
    """A request in a two-person queue, which has the vote of one of the project's two people."""
    queue(project, approvals_required=2)
    return project.person("kim").decide(refund(project, 80))


def queue_page(project, ada):
    return ada.open(f"/settings/queues/{Queue.objects.get(project=project.id).id}/")


def deactivate(ada, member):
    return ada.post(f"{MEMBERS}{member.id}/deactivate/")


def test_saving_a_queue_that_too_few_could_satisfy_takes_a_second_press(project, ada):
    request, _ = refund(project, 80), refund(project, 90)
    length = log_length(project)
    asked = ada.submit(queue_page(project, ada), "Save the queue", approvals_required=2)
    assert f"{WARNING} 2 open requests, or any new request there." in asked.text
    assert 'name="approvals_required" value="2"' in ada.submit(asked, "Go back").html
    assert (log_length(project), project.agent.fetch(request)["shortfall"]) == (length, None)
    assert "Too few reviewers" in ada.submit(asked, "Save anyway").text
    assert project.agent.fetch(request)["shortfall"] == ONE_OF_TWO
    assert project.admin.ok("GET", "/queues/default")["shortfall"] == ONE_OF_TWO


def test_a_new_queue_is_asked_about_too(project, ada):
    asked = ada.submit(ada.open("/settings/queues/new/"), "Save the queue", approvals_required=2)
    assert f"{WARNING} any new request there." in asked.text
    assert not Queue.objects.filter(project=project.id).exists()


def test_barring_the_requester_counts_only_their_requests(project, ada):
    refund(project, 80, requested_by="admin")
    refund(project, 90)
    asked = ada.submit(queue_page(project, ada), "Save the queue", exclude_requester="on")
    assert "nobody may give one. Nobody could finish 1 open request." in asked.text


def test_deactivating_someone_who_is_needed_takes_a_second_press(project, ada, waiting):
    kim = project.member("kim")
    length = log_length(project)
    asked = deactivate(ada, kim)
    assert f"{WARNING} 1 open request, or any new request there." in asked.text
    ada.submit(asked, "Go back")
    assert (log_length(project), project.agent.fetch(waiting)) == (length, waiting)
    assert "no longer has access" in ada.submit(asked, "Deactivate anyway").text
    assert project.agent.fetch(waiting)["shortfall"] == ONE_OF_TWO


@pytest.mark.parametrize("row", [{"shown_role": "reviewer"}, {}], ids=["role menu", "add form"])
def test_so_does_making_them_an_auditor(project, ada, waiting, row):
    kim = project.member("kim")
    asked = ada.post(MEMBERS, email=kim.email, role="auditor", **row)
    assert WARNING in asked.text
    assert Member.objects.get(pk=kim.pk).role == "reviewer"
    ada.submit(asked, "Make auditor")
    assert project.agent.fetch(waiting)["shortfall"] == ONE_OF_TWO


def test_the_question_before_erasing_them_says_so(project, ada, waiting):
    asked = ada.post("/settings/erasure/", kind="person", which=project.email("kim"))
    assert WARNING in asked.text
    assert project.agent.fetch(waiting) == waiting


def test_nothing_is_asked_where_enough_people_remain_or_too_few_did_already(project, ada, waiting):
    assert "no longer has access" in deactivate(ada, project.member("lee")).text
    queue(project, approvals_required=3)
    assert (
        "is saved" in ada.submit(queue_page(project, ada), "Save the queue", allow_bulk="on").text
    )
