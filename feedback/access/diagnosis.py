"""What `doctor` says of single sign-on. It reads stored results, and spends no token."""

from collections.abc import Iterator

from django.conf import settings

from feedback.access.models import ProviderSession
from feedback.access.queries import active_members
from feedback.domain.findings import Finding, fault, ok, warning


def single_sign_on() -> Iterator[Finding]:
    if not settings.OIDC_ISSUER:
        yield ok("Not set up.")
        return
    sessions = ProviderSession.objects.filter(
        user__in=active_members().values("user"), issuer=settings.OIDC_ISSUER, refused_at=None
    )
    checked = sessions.exclude(sealed_token=None)
    if stalled := checked.exclude(error="").order_by("renewed_at").first():
        said = f"The provider cannot be asked about {stalled.user.email}. {stalled.error}"
        yield fault(said, f"Mend it by {stalled.lapses_at:%Y-%m-%d %H:%M} UTC, when they lapse.")
    elif sessions.exists() and not checked.exists():
        yield warning(
            "The provider gives no refresh tokens, so accounts lapse "
            f"{settings.OIDC_LAPSE_HOURS} hours after each sign-in.",
            "At the provider, let the client have the scope offline_access.",
        )
    else:
        yield ok(f"Accounts that the provider is asked about: {checked.count()}.")
