"""A stored server whose worker's steps a test takes itself, one at a time."""

from django.db.models.functions import Now

from reviews.models import Delivery, Thread
from reviews.servers.models import Server
from reviews.servers.scanning import scan
from reviews.servers.worker import resume_on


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
        resume_on(self.id)

    def pending(self, thread):
        assert self.scan() is None
        self.work()
        return self._project.agent.requests(thread_id=thread.id, state="pending")

    def question(self, thread):
        (request,) = self.pending(thread)
        return request

    def delivery(self, request):
        self.work()
        return self._project.agent.fetch(request)["delivery"]

    def answer(self, request, decision="approve", **fields):
        self._project.reviewer.decide(request, decision, **fields)
        return self.delivery(request)

    def retry(self, request):
        delivery = self._project.agent.fetch(request)["delivery"]
        self._project.reviewer.ok("POST", f"/deliveries/{delivery['id']}/retry")
        return self.delivery(request)
