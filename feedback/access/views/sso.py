"""Out to the identity provider and back. Both are links, so the CSP's `form-action` stays shut."""

import logging
from collections.abc import Callable
from functools import wraps

from django.conf import settings
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET

from feedback.access.sso.refusals import Refused

logger = logging.getLogger(__name__)

type View = Callable[[HttpRequest], HttpResponse]


def _with_a_provider(view: View) -> View:
    @never_cache
    @require_GET
    @wraps(view)
    def guarded(request: HttpRequest) -> HttpResponse:
        if not settings.OIDC_ISSUER:
            raise Http404
        try:
            return view(request)
        except Refused as refused:
            if refused.cause:
                logger.warning("A sign-in through the provider failed: %s", refused.cause)
            words = {"heading": refused.heading, "detail": refused.detail}
            return render(request, "access/refused.html", words, status=refused.status)

    return guarded


@_with_a_provider
def begin(request: HttpRequest) -> HttpResponse:
    from feedback.access.sso import provider

    wanted = request.GET.get("next", "")
    is_ours = wanted.startswith("/") and url_has_allowed_host_and_scheme(wanted, None)
    return provider.begin(request, wanted if is_ours else None)


@_with_a_provider
def callback(request: HttpRequest) -> HttpResponse:
    from feedback.access.sso import provider

    return provider.finish(request)
