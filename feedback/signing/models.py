from django.db import models


class SigningKey(models.Model):
    """An Ed25519 key. One is current; those before it are retired, or revoked."""

    #: Its `kid`: the start of its public half's SHA-256.
    id = models.CharField(primary_key=True, max_length=32)
    #: Both halves are in hex.
    public_key = models.CharField(max_length=64)
    #: Emptied when it is retired, so that no later leak can sign with it.
    sealed_private_key = models.TextField()
    is_current = models.BooleanField(default=True)
    created_at = models.DateTimeField()
    #: A revoked key is not published, so nothing that it signed verifies.
    revoked_at = models.DateTimeField(null=True)

    class Meta:
        constraints = (
            models.UniqueConstraint(
                fields=("is_current",), condition=models.Q(is_current=True), name="one_current_key"
            ),
        )

    @property
    def state(self) -> str:
        return "revoked" if self.revoked_at else "current" if self.is_current else "retired"
