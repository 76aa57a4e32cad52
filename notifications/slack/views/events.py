"""The route that Slack calls."""

from django.conf import settings
from django.http import HttpRequest, HttpResponse, HttpResponseNotAllowed
from django.views.decorators.csrf import csrf_exempt

from feedback.client.errors import NotFound, Unauthorized


@csrf_exempt
def events(request: HttpRequest) -> HttpResponse:
    if not (settings.SLACK_BOT_TOKEN and settings.SLACK_SIGNING_SECRET):
        return _text("This desk takes no calls from Slack.", NotFound.status)
    if request.method != "POST":
        return HttpResponseNotAllowed(["POST"])
    if not _is_signed(request):
        return _text("The signature is missing, wrong or too old.", Unauthorized.status)
    from notifications.slack import bolt

    reply = bolt.answer(request.body.decode(), request.content_type or "")
    content_type = reply.first_headers().get("content-type")
    return HttpResponse(reply.body, status=reply.status, content_type=content_type)


def _is_signed(request: HttpRequest) -> bool:
    from slack_sdk.signature import SignatureVerifier

    try:
        verifier = SignatureVerifier(settings.SLACK_SIGNING_SECRET)
        return verifier.is_valid_request(request.body, request.headers)
    except OverflowError:  # A timestamp with hundreds of digits.
        return False


def _text(said: str, status: int) -> HttpResponse:
    return HttpResponse(said, status=status, content_type="text/plain")
