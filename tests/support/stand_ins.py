"""The real desk behind the methods of `FakeDesk`, so that one test can run against both."""

from dataclasses import replace
from datetime import timedelta
from unittest.mock import patch

from django.db import connection
from django.utils import timezone

from feedback.client.connection import Address, Connection
from feedback.client.errors import error_from_problem
from feedback.client.manager import SyncFeedbackManager
from feedback.client.resuming.resumer import Resumer
from feedback.client.testing import FakeDesk
from feedback.client.threads import HttpThreads
from feedback.client.wire.events import FeedbackEvent
from feedback.client.wire.provenance import Message
from feedback.client.wire.requests import ReviewRequest
from reviews.actions.outcomes import expire_request
from reviews.delivery.calls import actions as calls
from reviews.delivery.calls import queries
from reviews.models import Request, Thread


class OpenFakeDesk(FakeDesk):
    """With the plumbing that `RealDesk` has, and that users are not offered."""

    def __init__(self, **options):
        super().__init__(**options)
        self.threads = self._threads
        self.send, self.resume_with = self._routes.send, self._routes.resume_with


class PatientFakeDesk(FakeDesk):
    """Keeps its answers until `work`, as a desk does whose worker is busy."""

    def _deliver(self, filed):
        return filed.snapshot()

    def work(self):
        for target in self._routes.targets.values():
            while Resumer(self._threads, target, name="test").take_one():
                pass


class RealDesk:
    """The API, the database and the log of this process. It resumes as a runner would."""

    def __init__(self, project):
        self.project = project
        # Until there is a reviewer, each request says that nobody can approve it.
        project.member("reviewer")
        self._connection = Connection(Address("http://testserver", project.agent.secret))
        self._connection._http = project.agent
        self._targets = {}
        self.threads = self._threads = HttpThreads(self)
        self.manager = SyncFeedbackManager._on(self)

    def send(self, call):
        try:
            # A watched call has a thread of its own, whose connection nothing would close.
            return self._connection.send(replace(call, is_watched=False))
        finally:
            connection.close()  # Calls come from threads that end without a word.

    def resume_with(self, target):
        self._targets[target.options.name] = target

    def work(self):
        for target in self._targets.values():
            while Resumer(self.threads, target, name="test").take_one():
                pass

    @property
    def requests(self):
        return [ReviewRequest.from_reply(each) for each in self.project.agent.requests()]

    @property
    def events(self):
        found = self.project.agent.ok("GET", "/feedback", params={"order": "oldest"})["items"]
        return [FeedbackEvent.from_reply(e) for e in found if e["category"] != "request_for_human"]

    def pending(self, thread_id=None):
        filters = {"thread_id": thread_id} if thread_id else {}
        found = self.project.agent.requests(state="pending", **filters)
        return [ReviewRequest.from_reply(each) for each in found]

    def get(self, request):
        return ReviewRequest.from_reply(self.project.agent.fetch({"id": request.id}))

    def approve(self, request=None, *, comment=None):
        return self._decide(request, decision="approve", comment=comment)

    def edit(self, request=None, args=None, *, comment=None):
        asked = Request.objects.get(pk=self._one(request).id).form.items[0].args
        return self._decide(request, decision="edit", value=asked | args, comment=comment)

    def reject(self, request=None, *, comment=None):
        return self._decide(request, decision="reject", comment=comment)

    def respond(self, request=None, value=None):
        return self._decide(request, decision="respond", value=value)

    def decide(self, request=None, actions=()):
        return self._decide(request, actions=actions)

    def expire(self, request=None):
        request = self._one(request)
        expire_request(request.feedback_id, project_id=self.project.id)
        return self._worked_on(request)

    def lapse(self, request):
        long_ago = timezone.now() - timedelta(hours=1)
        threads = Thread.objects.filter(pk=request.id).exclude(lease_ends_at=None)
        if threads.update(lease_ends_at=long_ago):
            calls.sweep()
        else:  # The log explains `collect_by`, so the clock is moved instead.
            due = self.get(request).delivery.collect_by
            with patch.object(queries, "timezone") as clock:
                clock.now.return_value = due
                calls._end_abandoned(self.project.id, request.id)
        return self.get(request)

    def retry(self, request):
        self.as_reviewer(f"/deliveries/{self.get(request).delivery.id}/retry")
        return self._worked_on(request)

    def deliver_anyway(self, request):
        held = self.get(request).delivery
        self.as_reviewer(
            f"/deliveries/{held.id}/deliver-anyway", {"override": held.override or "-"}
        )
        return self._worked_on(request)

    def dismiss(self, request):
        self.as_reviewer(f"/deliveries/{self.get(request).delivery.id}/dismiss")
        return self._worked_on(request)

    def cancel(self, request=None, *, reason=None):
        request = self._one(request)
        self.project.admin.ok("POST", f"/requests/{request.id}/cancel", {"reason": reason})
        return self._worked_on(request)

    def read(self, attachment):
        request = next(each for each in self.requests if attachment in each.attachments)
        path = f"/requests/{request.id}/attachments/{request.attachments.index(attachment)}"
        return self.project.reviewer.get(path).raise_for_status().content

    def held_messages(self, request=None):
        thread = Request.objects.get(pk=self._one(request).id).thread
        return [Message.from_reply(each) for each in thread.held_messages]

    def vote(self, request=None, **fields):
        """Decide, and leave the answer undelivered."""
        request = self._one(request)
        self.as_reviewer(f"/requests/{request.id}/decisions", {"digest": request.digest, **fields})
        return request

    def as_reviewer(self, path, body=None):
        response = self.project.reviewer.post(path, json=body)
        if not response.is_success:
            raise error_from_problem(response.status_code, response.json())
        return response.json()

    def _decide(self, request, **fields):
        return self._worked_on(self.vote(request, **fields))

    def _worked_on(self, request):
        self.work()
        return self.get(request)

    def _one(self, request):
        if request is None:
            (request,) = self.pending()
        return request


class PatientRealDesk(RealDesk):
    def _worked_on(self, request):
        return self.get(request)
