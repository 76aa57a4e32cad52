from django.db import DatabaseError
from django.http import HttpRequest, HttpResponse

from feedback.log.models import Project


def healthz(request: HttpRequest) -> HttpResponse:
    return HttpResponse("ok\n", content_type="text/plain")


def readyz(request: HttpRequest) -> HttpResponse:
    try:
        Project.objects.exists()
    except DatabaseError:
        return HttpResponse("the database is unreachable\n", content_type="text/plain", status=503)
    return healthz(request)
