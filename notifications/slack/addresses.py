"""Links from Slack to the console."""

from urllib.parse import urlsplit

from django.conf import settings
from django.urls import get_script_prefix, reverse

from feedback.log.models import Project


def public_url(name: str, project: Project | None = None) -> str:
    """The public URL has the desk's sub-path, which `reverse` knows only during a web request."""
    path = reverse(name).removeprefix(get_script_prefix())
    return f"{settings.PUBLIC_URL}/{path}" + (f"?project={project.slug}" if project else "")


def is_public_https() -> bool:
    """Whether Slack could send clicks to the desk's address."""
    return urlsplit(settings.PUBLIC_URL).scheme == "https"
