"""A server's key at rest."""

from feedback.client.errors import Misconfigured
from feedback.outbound import sealing
from reviews.delivery.langgraph_server.models import Server


def seal(key: str, server: Server) -> str:
    return sealing.seal(key, meant_for=_meant_for(server))


def key_of(server: Server) -> str | None:
    if server.sealed_key is None:
        return None
    try:
        return sealing.unseal(server.sealed_key, meant_for=_meant_for(server))
    except sealing.Unreadable:
        raise Misconfigured(
            "Its key cannot be decrypted. If FEEDBACK_SECRET_KEY has changed, enter the key again."
        ) from None


def _meant_for(server: Server) -> str:
    """So that a key opens for no other row and no other address."""
    return f"{server.id} {server.url}"
