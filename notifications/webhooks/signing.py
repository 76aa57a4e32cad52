"""An endpoint's secrets, and the headers that they sign."""

import base64
import secrets
from contextlib import suppress

from django.utils import timezone
from standardwebhooks import Webhook

from feedback.outbound.sealing import Unreadable, seal, unseal
from notifications.webhooks.models import Endpoint


def new_secret(endpoint: Endpoint) -> tuple[str, str]:
    """Returns the secret, to show once, and its sealed form, to store."""
    secret = f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}"
    return secret, seal(secret, meant_for=endpoint.sealed_for)


def has_secret(endpoint: Endpoint, secret: str) -> bool:
    with suppress(Unreadable):
        return secrets.compare_digest(_secrets_of(endpoint)[0], secret)
    return False


def signed_headers(endpoint: Endpoint, webhook_id: str, body: str) -> dict[str, str]:
    now = timezone.now()
    signatures = (Webhook(secret).sign(webhook_id, now, body) for secret in _secrets_of(endpoint))
    return {
        "webhook-id": webhook_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": " ".join(signatures),
    }


def _secrets_of(endpoint: Endpoint) -> list[str]:
    found = [unseal(endpoint.sealed_secret or "", meant_for=endpoint.sealed_for)]
    if endpoint.is_overlapping:
        with suppress(Unreadable):  # Rotating is the cure for a secret that cannot be read.
            found.append(unseal(endpoint.sealed_old_secret or "", meant_for=endpoint.sealed_for))
    return found


def meant_for(endpoint: Endpoint) -> str:
    """The sealing context, for the command `reseal`."""
    return endpoint.sealed_for
