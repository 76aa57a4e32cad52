"""What `doctor` asks of the signing key."""

from collections.abc import Iterator

from feedback.client.errors import Conflict
from feedback.domain.findings import Finding, fault, ok
from feedback.signing.keys import CURE_FOR_A_LOCKED_KEY, Signer
from feedback.signing.models import SigningKey


def signing_key() -> Iterator[Finding]:
    key = SigningKey.objects.filter(is_current=True).first()
    if key is None:
        yield ok("The next start will make a key.")
        return
    try:
        Signer()
    except Conflict:
        said = "The key cannot be opened, so no evidence is exported, and calls get no receipt."
        yield fault(said, CURE_FOR_A_LOCKED_KEY)
    else:
        yield ok(f"The key {key.id} opens.")
