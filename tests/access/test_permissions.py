from uuid import uuid4

import pytest

from feedback.access.actions.keys import create_key, create_token, revoke_key
from feedback.access.actions.members import add_member, deactivate_member
from feedback.access.queries import key_with_secret
from feedback.client.errors import Conflict, Forbidden, NotFound
from feedback.client.wire.events import MOVE_VERBS
from feedback.domain.actors import Role, Via
from tests.support.problems import log_length, problem
from tests.support.project import api_with
from tests.support.routes import all_routes
from tests.support.samples import event

READING = {"list feedback", "get feedback", "list requests", "get request"}
WRITING = {"submit", "batch", "move", "file", "cancel"}
MAY = {
    "write": WRITING,
    "read": READING,
    "read_all": READING,
    "resume": set(),
    "decide": {"decide"},
    "auditor": READING,
    "reviewer": READING | {"decide"},
    "admin": READING | WRITING | {"decide", "save queue"},
}


def attempts(project, api):
    feedback_id = project.agent.ok("POST", "/feedback", event())["feedback_id"]
    one, other = project.agent.file(), project.agent.file()
    return {
        "list feedback": api.get("/feedback"),
        "get feedback": api.get(f"/feedback/{feedback_id}"),
        "list requests": api.get("/requests"),
        "get request": api.get(f"/requests/{one['id']}"),
        "submit": api.post("/feedback", json=event()),
        "batch": api.post("/feedback/batch", json={"items": []}),
        "move": api.post(f"/feedback/{feedback_id}/acknowledge"),
        "file": api.post("/requests", json={"title": "t", "prompt": 1}),
        "decide": api.try_to_decide(one),
        "cancel": api.post(f"/requests/{other['id']}/cancel"),
        "save queue": api.put("/queues/q", json={}),
    }


@pytest.mark.parametrize("who", MAY)
def test_each_scope_and_role_may_do_its_own_part_and_no_more(project, who):
    api = project.person(who, who) if who in set(Role) else project.key([who])
    responses = attempts(project, api)
    assert {name for name, response in responses.items() if response.is_success} == MAY[who]
    assert {response.status_code for response in responses.values()} <= {200, 201, 403}


@pytest.mark.parametrize("secret", [None, "fdk_wrong", " "])
def test_every_route_needs_a_key(db, secret):
    # An incoming webhook takes a signature in place of a key.
    for method, path in set(all_routes()) - {("POST", "/incoming/{id}")}:
        response = api_with(secret).request(method, path.format(id=uuid4()), json={})
        problem(response, 401, "unauthorized")
        assert response.headers["WWW-Authenticate"] == "Bearer"


def test_an_agent_has_no_way_to_close_its_request_but_to_cancel_it(project):
    agent = project.agent
    request = agent.file(idempotency_key="k")
    length = log_length(project)
    for verdict in ("approve", "reject"):
        problem(agent.try_to_decide(request, verdict), 403)
    for verb in MOVE_VERBS.values():
        problem(agent.post(f"/feedback/{request['feedback_id']}/{verb}"), 409)
    problem(agent.post("/feedback", json=event(category="approval", idempotency_key="k")), 409)
    problem(agent.post("/requests", json={"title": "t", "prompt": 1, "state": "approved"}), 422)
    problem(agent.post(f"/requests/{request['id']}/ask-again"), 403)
    problem(agent.put("/queues/default", json={"expires_in": 1}), 403)
    problem(agent.get(f"/requests/{request['id']}/decisions"), 405)
    assert (agent.fetch(request), log_length(project)) == (request, length)


def test_a_key_that_decides_is_named_as_a_key(project):
    (decision,) = project.key(["decide"]).decide(project.agent.file())["decisions"]
    assert decision["actor"].startswith("key:")
    assert decision["actor_name"] == "agent (key)"


def test_a_key_limited_to_a_graph_writes_and_decides_only_there(project):
    key = project.key(["write", "decide"], graphs=["mine"])
    for context, allowed in (
        ({"graph_id": "mine"}, True),
        ({"graph_id": "x"}, False),
        (None, False),
    ):
        body = event(execution_context=context)
        theirs = project.agent.ok("POST", "/feedback", body)["feedback_id"]
        responses = [
            key.post("/feedback", json=body),
            key.post(f"/feedback/{theirs}/reject"),
            key.post("/requests", json={"title": "t", "prompt": 1, "execution_context": context}),
            key.try_to_decide(project.agent.file(execution_context=context)),
        ]
        (item,) = key.ok("POST", "/feedback/batch", {"items": [body]})["items"]
        assert [r.status_code for r in responses] == ([201, 200] * 2 if allowed else [403] * 4)
        assert ("feedback_id" in item) == allowed


def test_a_key_limited_to_a_queue_files_and_decides_only_there(project):
    key = project.key(["write", "decide"], queues=["mine"])
    assert key.decide(key.file(queue="mine"))["state"] == "approved"
    problem(key.post("/requests", json={"title": "t", "prompt": 1}), 403)
    problem(key.try_to_decide(project.agent.file()), 403)


def test_a_revoked_key_stops_working_at_once(project):
    project.agent.ok("GET", "/feedback")
    revoke_key(key_with_secret(project.agent.secret).id, actor=project.operator)
    problem(project.agent.get("/feedback"), 401)


def test_a_token_follows_its_owners_role(project):
    request, token = project.agent.file(), project.reviewer
    project.member("reviewer", "auditor")
    problem(token.try_to_decide(request), 403)


def test_a_deactivated_member_loses_their_tokens_for_good_and_keeps_their_name(project):
    decided = project.reviewer.decide(project.agent.file())
    deactivate_member(project.member("reviewer").id, actor=project.operator)
    problem(project.reviewer.get("/requests"), 401)
    assert project.admin.fetch(decided) == decided
    project.member("reviewer")
    problem(project.reviewer.get("/requests"), 401)


def test_the_last_admin_cannot_step_down(project):
    admin = project.member("admin", "admin")
    actor = admin.as_actor(Via.CONSOLE)
    with pytest.raises(Conflict):
        deactivate_member(admin.id, actor=actor)
    with pytest.raises(Conflict):
        add_member(admin.email, role=Role.REVIEWER, actor=actor)


def test_an_admin_cannot_make_a_token_in_anothers_name(project):
    actor = project.member("admin", "admin").as_actor(Via.CONSOLE)
    with pytest.raises(Forbidden):
        create_token(project.member("reviewer"), actor=actor)


def test_a_reviewer_manages_neither_members_nor_keys(project):
    member = project.member("reviewer")
    actor = member.as_actor(Via.CONSOLE)
    for attempt in (
        lambda: add_member(member.email, role=Role.ADMIN, actor=actor),
        lambda: deactivate_member(member.id, actor=actor),
        lambda: create_key("mine", actor=actor),
        lambda: revoke_key(key_with_secret(project.agent.secret).id, actor=actor),
    ):
        with pytest.raises(Forbidden):
            attempt()


def test_an_admin_cannot_reach_another_projects_members_or_keys(project, other_project):
    with pytest.raises(NotFound):
        deactivate_member(project.member("reviewer").id, actor=other_project.operator)
    with pytest.raises(NotFound):
        revoke_key(key_with_secret(project.agent.secret).id, actor=other_project.operator)
