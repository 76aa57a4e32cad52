"""Finding what a command's argument names."""

from django.core.management import CommandError
from django.db.models import Q

from feedback.access.actions.members import clean_email
from feedback.access.models import Key, OldSecret, User
from feedback.access.secrets import hash_secret


def comma_separated(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def named_keys(given: str, project: str) -> list[Key]:
    known = Q(prefix=given) | Q(secret_hash=hash_secret(given))
    named = known | Q(name=given) | Q(pk__in=OldSecret.objects.filter(known).values("key"))
    found = list(Key.objects.filter(named, project__slug=project, revoked_at=None))
    if not found:
        raise CommandError(f"The project {project!r} has no such key in use.")
    return found


def named_key(given: str, project: str) -> Key:
    found = named_keys(given, project)
    if len(found) > 1:
        prefixes = ", ".join(each.prefix for each in found)
        raise CommandError(f"Several keys have that name. Give one's prefix: {prefixes}")
    return found[0]


def named_user(email: str) -> User:
    user = User.objects.filter(email=clean_email(email), is_active=True).first()
    if user is None:
        raise CommandError(f"Nobody has the address {email}. `adduser` adds a person.")
    return user
