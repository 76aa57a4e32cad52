from django.http import HttpRequest, JsonResponse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from feedback.signing.keys import published_keys


@require_safe
@never_cache  # A revoked key must not live on in a proxy.
def jwks(request: HttpRequest) -> JsonResponse:
    return JsonResponse(published_keys())
