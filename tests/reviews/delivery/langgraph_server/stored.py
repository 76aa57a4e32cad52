"""A stored server whose worker's steps a test takes itself, one at a time."""

from itertools import count

from django.db.models.functions import Now

from feedback.work.dispatcher import work_through
from reviews.delivery.langgraph_server.models import Server
from reviews.delivery.langgraph_server.remote import Remote, ServerError
from reviews.delivery.langgraph_server.wakeups import RESUMES
from reviews.delivery.langgraph_server.worker import scan
from reviews.models import Delivery, Thread


class Stored:
    def __init__(self, project, url, name="main", **fields):
        self._project = project
        project.admin.ok("PUT", f"/servers/{name}", {"url": url, **fields})
        self.id = Server.objects.stored().get(project=project.id, name=name).id

    def scan(self):
        """Returns the problem, if there was one."""
        Server.objects.filter(pk=self.id).update(scan_at=Now())
        scan(self.id)
        return Server.objects.get(pk=self.id).problem

    def work(self):
        """As if every back-off had passed."""
        Delivery.objects.filter(project=self._project.id).update(retry_at=None)
        threads = Thread.objects.filter(project=self._project.id)
        threads.exclude(inspect_at=None).update(inspect_at=Now())
        work_through(RESUMES, str(self.id))

    def pending(self, thread):
        assert self.scan() is None
        self.work()
        return self._project.dashboard.requests(thread_id=thread.id, state="pending")

    def question(self, thread):
        (request,) = self.pending(thread)
        return request

    def delivery(self, request):
        self.work()
        return self._project.dashboard.fetch(request)["delivery"]

    def answer(self, request, decision="approve", **fields):
        self._project.reviewer.decide(request, decision, **fields)
        return self.delivery(request)

    def retry(self, request):
        delivery = self._project.dashboard.fetch(request)["delivery"]
        self._project.reviewer.ok("POST", f"/deliveries/{delivery['id']}/retry")
        return self.delivery(request)

    def deliver_anyway(self, request):
        delivery = self._project.dashboard.fetch(request)["delivery"]
        path = f"/deliveries/{delivery['id']}/deliver-anyway"
        self._project.reviewer.ok("POST", path, {"override": delivery["override"]})
        return self.delivery(request)


def ending(delivery):
    return delivery["state"], delivery["run"]


def by_id(request, answer):
    return {"resume": {request["execution_context"]["interrupt_id"]: answer}}


def before_run(monkeypatch, number, interfere):
    """Something happens between the desk's look and one of its runs, counted from 0."""
    start, calls = Remote.start, count()

    def start_late(*arguments, **options):
        if next(calls) == number:
            interfere()
        return start(*arguments, **options)

    monkeypatch.setattr(Remote, "start", start_late)


def lose_reply(monkeypatch, method, number):
    """One of these calls takes effect, and the desk does not hear so."""
    call, calls = getattr(Remote, method), count()

    def call_unheard(*arguments, **options):
        reply = call(*arguments, **options)
        if next(calls) == number:
            raise ServerError("The connection broke.")
        return reply

    monkeypatch.setattr(Remote, method, call_unheard)
