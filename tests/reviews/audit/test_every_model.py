"""What must hold of each model in the admin, and so of any that is registered later."""

import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from feedback.access.audit.base import AuditAdmin
from feedback.access.models import Key, User
from tests.reviews.audit.scene import ADMINS, SERVER_KEY
from tests.support.record import assert_is_text, queries_for

pytestmark = [
    pytest.mark.lengthy,
    pytest.mark.parametrize("admin", ADMINS, ids=lambda admin: admin.opts.label),
]


def assert_tells_nothing_of(theirs, admin, page):
    for word in (theirs.row.slug, *map(admin.url_of, theirs.rows(admin))):
        assert word not in page.html, page.url


def test_its_pages_are_scoped_to_the_auditors_projects(admin, ours, theirs):
    assert isinstance(admin, AuditAdmin)
    listing = ours.auditor.open(admin.list_url)
    assert any(admin.url_of(row) in listing.links for row in ours.rows(admin))
    assert_tells_nothing_of(theirs, admin, listing)
    assert theirs.mark not in listing.html
    row = theirs.rows(admin).first()
    for path in (admin.url_of(row), f"{admin.list_url}{row.pk}/history/"):
        assert ours.auditor.open(path).status == 404
        assert theirs.auditor.open(path).status == 200
    assert ours.auditor.open(admin.list_url, project=theirs.row.slug).status == 404
    for query in ({"q": row.pk}, {"id": row.pk}):
        assert admin.url_of(row) in theirs.auditor.open(admin.list_url, **query).links
        assert "Nothing matches" in ours.auditor.open(admin.list_url, **query).text


def test_no_filter_reaches_into_another_project(admin, ours, theirs):
    for name, by in admin.filters.items():
        for value in set(theirs.rows(admin).values_list(by.path, flat=True)[:2]) - {None}:
            given = {name: str(value)}
            assert admin.narrowed([theirs.row], given).exists(), name
            assert {admin.project_of(row) for row in admin.narrowed([ours.row], given)} <= {
                ours.row
            }


def test_nothing_can_be_added_changed_or_deleted(admin, ours):
    row, client = ours.rows(admin).first(), ours.auditor.client
    add, delete = f"{admin.list_url}add/", f"{admin.list_url}{row.pk}/delete/"
    data = {"action": "delete_selected", "_selected_action": row.pk, "post": "yes", "name": "x"}
    with CaptureQueriesContext(connection) as captured:
        assert {client.get(url).status_code for url in (add, delete)} == {403}
        for url in (admin.list_url, admin.url_of(row), add, delete):
            assert client.post(url, data).status_code == 403
        pages = [ours.auditor.open(url) for url in (admin.list_url, admin.url_of(row))]
        assert not [q for q in captured if re.match("INSERT|UPDATE|DELETE", q["sql"])]
    assert not any('method="post"' in page.html for page in pages)


def test_text_stays_text_and_no_secret_or_inline_code_shows(admin, ours):
    secrets = [
        *Key.objects.filter(project=ours.row).values_list("secret_hash", flat=True),
        *User.objects.filter(member__project=ours.row).values_list("password", flat=True),
        *ours.row.endpoint_set.values_list("sealed_secret", flat=True),
        *(ours.agent.secret, ours.webhook_secret, ours.source_secret, SERVER_KEY),
    ]
    for url in (admin.list_url, *map(admin.url_of, ours.samples(admin))):
        page = ours.auditor.open(url)
        assert_is_text(page)
        assert not re.search(r"<script|<style| style=", page.html)
        assert not [secret for secret in secrets if secret and secret in page.html]
    listed = (*admin.columns, *admin.details, *admin.search_fields)
    for path in (*listed, *(by.path for by in admin.filters.values())):
        assert not re.search("secret|sealed|password", path)


def test_its_list_counts_nothing_and_takes_a_few_queries(admin, ours):
    queries = queries_for(ours.auditor, admin.list_url)
    assert len(queries) <= 7
    assert not [sql for sql in queries if "COUNT(" in sql]


def test_each_column_and_detail_leads_somewhere(admin):
    """A path with a typo in it would only ever show an empty cell."""
    for path in (*admin.columns, *admin.details):
        model = admin.model
        for name in [] if hasattr(admin, f"show_{path}") else path.split("__"):
            model = model._meta.get_field(name).related_model
    for related in admin.related:
        assert related.filter in admin.admin_for(related.model).filters
