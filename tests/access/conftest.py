import pytest

from feedback.access.accounts.credentials import set_password
from feedback.access.models import TryCount
from tests.access.provider import CLIENT_ID, CLIENT_SECRET, Provider
from tests.support.receivers import MailServer
from tests.support.seed import PASSWORD
from tests.support.visitors import Visitor


@pytest.fixture
def no_tries_yet(db):
    """The test client calls from one address, whichever test it is in."""
    TryCount.objects.all().delete()
    yield
    TryCount.objects.all().delete()


@pytest.fixture
def smtp(settings):
    server = MailServer().start()
    settings.MAILERS = {"default": {"OPTIONS": {"host": "127.0.0.1", "port": server.port}}}
    yield server
    server.stop()


@pytest.fixture
def kim(project):
    made = project.member("kim")
    set_password(made.user, PASSWORD)
    return made


@pytest.fixture
def boss(project):
    return Visitor(project.member("boss", "admin"))


@pytest.fixture
def provider(settings, kim):
    with Provider() as started:
        settings.OIDC_ISSUER, settings.OIDC_NAME = started.issuer, "Acme ID"
        settings.OIDC_CLIENT_ID, settings.OIDC_CLIENT_SECRET = CLIENT_ID, CLIENT_SECRET
        started.knows(kim.email)
        yield started
