"""The route that Slack calls."""

from django.http import HttpRequest, HttpResponse, HttpResponseNotAllowed
from django.views.decorators.csrf import csrf_exempt

from feedback.client.errors import NotFound, Unauthorized
from notifications.slack.credentials import Sender, all_credentials


@csrf_exempt
def events(request: HttpRequest) -> HttpResponse:
    apps = [app for app in all_credentials() if app.signing_secret]
    if not apps:
        return _text("This desk takes no calls from Slack.", NotFound.status)
    if request.method != "POST":
        return HttpResponseNotAllowed(["POST"])
    signers = [app for app in apps if _is_signed(request, app.signing_secret)]
    if not signers:
        return _text("The signature is missing, wrong or too old.", Unauthorized.status)
    from notifications.slack import bolt

    reply = bolt.answer(Sender(signers), request.body.decode(), request.content_type or "")
    content_type = reply.first_headers().get("content-type")
    return HttpResponse(reply.body, status=reply.status, content_type=content_type)


def _is_signed(request: HttpRequest, secret: str) -> bool:
    from slack_sdk.signature import SignatureVerifier

    try:
        return SignatureVerifier(secret).is_valid_request(request.body, request.headers)
    except OverflowError:  # A timestamp with hundreds of digits.
        return False


def _text(said: str, status: int) -> HttpResponse:
    return HttpResponse(said, status=status, content_type="text/plain")
