"""A `FakeDesk`'s receipts: real ones, under a key that lasts as long as that desk."""

import time
from functools import cached_property
from typing import Any
from uuid import uuid4

from feedback.client.call_rules import digested_arguments
from feedback.client.signatures import ALGORITHM, has_libraries
from feedback.client.testing.record import FakeRequest
from feedback.client.wire.calls import CallClaim
from feedback.client.wire.receipts import RECEIPT_KIND, Approver, Receipt

_RECEIPT_SECONDS = 300
_REVIEWER = Approver(type="person", id="member:fake", name="reviewer@example.com")


class FakeReceipts:
    def __init__(self) -> None:
        self._key_id = f"fake-{uuid4().hex}"

    @cached_property
    def _key(self) -> Any:
        from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

        return Ed25519PrivateKey.generate()

    def keys(self) -> dict[str, Any]:
        from jwt.algorithms import OKPAlgorithm

        public = OKPAlgorithm.to_jwk(self._key.public_key(), as_dict=True)
        return {"keys": [public | {"kid": self._key_id}]}

    def sign(self, filed: FakeRequest, claim: CallClaim) -> str | None:
        """None without the `signatures` extra, which whoever checks a receipt needs anyway."""
        if not has_libraries():
            return None
        import jwt

        request, now = filed.request, int(time.time())
        receipt = Receipt(
            iss="https://fake-desk.invalid",
            jti=str(request.id),
            iat=now,
            exp=now + _RECEIPT_SECONDS,
            project="fake",
            queues=[request.queue],
            agent=None,
            guard=str(filed.id_in_context("graph_id")),
            tool=request.prompt["action"],
            approved_by=[_REVIEWER],
            approved_at=int(request.closed_at.timestamp()) if request.closed_at else now,
            **digested_arguments(claim),
        )
        header = {"kid": self._key_id, "typ": RECEIPT_KIND}
        return jwt.encode(receipt.model_dump(exclude_defaults=True), self._key, ALGORITHM, header)
