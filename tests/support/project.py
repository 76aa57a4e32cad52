"""A project in this process's own database. Tests keep apart by each having one."""

import uuid
from functools import cache, cached_property

import httpx

from feedback.access.actions.keys import create_key, create_token
from feedback.access.actions.members import add_member
from feedback.domain.actors import DEFAULT_SCOPES, Actor, Role
from feedback.log.actions import ensure_project
from feedback.site.web.handlers import ApiHandler
from tests.support.api import Api


@cache
def _handler():
    return ApiHandler()


def api_with(secret):
    return Api("http://testserver", secret, transport=httpx.WSGITransport(app=_handler()))


class TestProject:
    __test__ = False

    def __init__(self):
        self.row = ensure_project(f"p-{uuid.uuid4().hex[:12]}")
        self.id = self.row.id
        self.operator = Actor.operator(self.id)

    def email(self, name):
        return f"{name}@{self.row.slug}.example"

    def member(self, name, role="reviewer"):
        return add_member(self.email(name), role=Role(role), actor=self.operator)

    def person(self, name, role="reviewer"):
        """The API, with that person's token."""
        return api_with(create_token(self.member(name, role), actor=self.operator)[1])

    def key(self, scopes=DEFAULT_SCOPES, *, name="agent", **limits):
        """Keys of one name are one agent."""
        return api_with(create_key(name, scopes=scopes, actor=self.operator, **limits)[1])

    @cached_property
    def agent(self):
        return self.key()

    @cached_property
    def dashboard(self):
        return self.key(["read_all"], name="dashboard")

    @cached_property
    def reviewer(self):
        return self.person("reviewer")

    @cached_property
    def admin(self):
        return self.person("admin", "admin")
