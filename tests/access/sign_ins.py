"""Signing in through a provider, and the time that passes afterwards."""

import io
import re
from datetime import timedelta
from urllib.parse import urlsplit

import httpx
from django.core.management import call_command
from django.db.models import F

from feedback.access.models import ProviderSession
from feedback.site.tasks import check_accounts
from tests.support.visitors import Visitor

BROWSER = httpx.Client()


def way_back(visitor, **query):
    """Go to the provider, and return the path that it sends the browser back to."""
    there = visitor.client.get("/sign-in/sso/", query)["Location"]
    back = urlsplit(BROWSER.get(there).headers["Location"])
    return f"{back.path}?{back.query}"


def sign_in(visitor=None, **query):
    visitor = visitor or Visitor()
    return visitor.open(way_back(visitor, **query))


def assert_refused(status, words):
    visitor = Visitor()
    page = sign_in(visitor)
    assert (page.status, words in page.text, page.links) == (status, True, ["/sign-in/"]), page.text
    assert visitor.open("/").url.startswith("/sign-in/")


def is_signed_in(visitor):
    return visitor.open("/").url == "/"


def later(member, **span):
    """Age the account by so much, and run the scheduler's task."""
    span = timedelta(**span)
    ProviderSession.objects.filter(user=member.user).update(
        renewed_at=F("renewed_at") - span, check_at=F("check_at") - span
    )
    check_accounts()


def run(*command):
    call_command(*command, stdout=(printed := io.StringIO()))
    return printed.getvalue()


def link_in(text):
    return re.search(r"/welcome/[\w-]+/", text)[0]
