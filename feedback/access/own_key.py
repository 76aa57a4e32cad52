"""The route by which a client finds what it spooled under its key's earlier secrets."""

from django.http import HttpResponse
from ninja import Router

from feedback.access.api import ApiRequest, needs, reply
from feedback.access.queries import key_with_secret
from feedback.client.errors import Unauthorized
from feedback.client.wire.keys import OwnKey, fingerprint_of_hash
from feedback.domain.actors import SCOPES

router = Router(tags=["Keys"])


@router.get("/key", auth=needs(*SCOPES), response=OwnKey)
def get_own_key(request: ApiRequest) -> HttpResponse:
    """The fingerprints of every secret that the caller's key has had, through all its rotations."""
    key = key_with_secret(request.headers["Authorization"].partition(" ")[2].strip())
    if key is None:
        raise Unauthorized("This key has just been revoked.")
    hashes = [key.secret_hash, *key.old_secrets.values_list("secret_hash", flat=True)]
    return reply(OwnKey(fingerprints=sorted(map(fingerprint_of_hash, hashes))))
