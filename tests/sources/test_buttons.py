import base64
from datetime import timedelta
from functools import partial
from itertools import cycle, islice

from django.utils import timezone

from feedback.access.actions.keys import revoke_key
from feedback.access.queries import key_with_secret
from feedback.log.models import Entry
from feedback.sources import receipts
from tests.sources.senders import ARTIFACT, SIGNAL, mint, signals, vote
from tests.support.problems import faulty_fields, log_length, problem
from tests.support.project import api_with
from tests.support.races import race
from tests.support.stored import tables_holding


def counted(project):
    return [(s["action"], s["payload"]) for s in signals(project.agent, is_counted=True)]


def test_a_vote_is_a_signal_with_what_its_token_fixed_and_hid(project):
    token = mint(project.agent, actor="kim", subject_id="s-1", thread_id="t-1")

    assert vote(token, "up").json() == {"vote": "up", "changes_left": 10}

    (signal,) = signals(project.agent, subject_id="s-1", thread_id="t-1")
    assert signal.items() >= (SIGNAL | {"actor": "kim", "channel": "button"}).items()
    actors = set(Entry.objects.filter(about=signal["id"]).values_list("actor", "via"))
    assert actors == {(key_with_secret(project.agent.secret).actor_id, "button")}
    assert b"ticket-4812" not in base64.urlsafe_b64decode(f"{token[4:]}==")


def test_a_repeat_changes_nothing_and_a_change_retracts(project):
    token = mint(project.agent)
    for thumb, reason in [("up", None), ("up", " "), ("down", None), *[("down", "Wrong")] * 2]:
        assert vote(token, thumb, reason=reason).status_code == 200
    assert vote(token, "down").json()["changes_left"] == 8

    up, down, explained = signals(project.agent)
    assert (down["correction_of"], explained["correction_of"]) == (up["id"], down["id"])
    assert counted(project) == [("reject", {"reason": "Wrong"})]
    (rate,) = project.agent.ok("GET", "/insights/approval-rates")["items"]
    assert (rate["approved"], rate["total"]) == (0, 1)


def test_changes_are_bounded(project):
    token = mint(project.agent)
    left = [vote(token, t).json()["changes_left"] for t in islice(cycle(["up", "down"]), 11)]

    assert left == list(range(10, -1, -1))
    problem(vote(token, "down"), 409, "vote-closed")
    assert vote(token, "up").status_code == 200
    assert counted(project) == [("approve", {})]


def test_votes_at_once_leave_one_standing(project):
    token = mint(project.agent)
    replies = race(partial(vote, token, thumb) for thumb in ["up", "down"] * 3)
    assert {reply.status_code for reply in replies} == {200}
    assert len(counted(project)) == 1


def test_an_end_users_tokens_share_a_vote_and_no_others_do(project, other_project):
    vote(mint(project.agent, actor="kim"), "up")
    again = project.key().ok("POST", "/button-tokens", ARTIFACT | {"actor": "kim"})
    assert again["vote"] == "up"
    vote(again["token"], "down")
    vote(mint(other_project.agent, actor="kim"), "up")
    assert counted(project) == [("reject", {})]

    for fields in ({"actor": "lee"}, {"actor": "kim", "artifact_version": 2}, {}, {}):
        vote(mint(project.agent, **fields), "up")
    assert len(counted(project)) == 5


def test_an_erased_vote_is_not_revived(project, monkeypatch):
    kim = {"actor": "kim-9902", "subject_id": "kim-9902"}
    token = mint(project.agent, **kim)
    vote(token, "down", reason="Wrong")
    key = signals(project.agent)[0]["idempotency_key"]
    before = receipts.signals_under(project.id, [key])
    project.admin.ok("POST", "/erasures", {"subject_id": "kim-9902"})
    length = log_length(project)

    problem(vote(token, "down", reason="Wrong"), 409, "vote-closed")
    problem(vote(mint(project.agent, **kim), "up"), 409, "vote-closed")
    # As if the erasure had come just after the receipts were read.
    stale, look = [before], receipts.signals_under
    monkeypatch.setattr(receipts, "signals_under", lambda *a: stale.pop() if stale else look(*a))
    problem(vote(token, "up"), 409, "vote-closed")
    assert log_length(project) == length
    assert tables_holding("kim-9902") == set()


def test_a_token_expires_and_dies_with_its_key(project, monkeypatch):
    brief, long = mint(project.agent, expires_in=60), mint(project.agent)
    with monkeypatch.context() as later:
        then = timezone.now() + timedelta(seconds=61)
        later.setattr(timezone, "now", lambda: then)
        problem(vote(brief, "up"), 401, "token-expired")
    assert vote(long, "up").status_code == 200

    revoke_key(key_with_secret(project.agent.secret).id, actor=project.operator)

    assert "revoked" in problem(vote(long, "down"), 401)["detail"]


def test_only_a_token_votes_and_a_token_only_votes(project):
    token = mint(project.agent)
    for key in (project.agent.secret, project.admin.secret):
        assert "never a key" in problem(vote(key, "up"), 401)["detail"]
    altered = token[:40] + ("B" if token[40] == "A" else "A") + token[41:]
    for junk in (None, "fdb_", "fdb_A", "fdb_!!!!", token[:-8], altered):
        assert "token" in problem(vote(junk, "up"), 401, "unauthorized")["detail"]
    holder = api_with(token)
    problem(holder.get("/signals"), 401)
    problem(holder.post("/signals", json=SIGNAL), 401)
    problem(holder.post("/button-tokens", json=ARTIFACT), 401)
    assert signals(project.agent) == []


def test_minting_is_held_to_the_keys_rights_and_the_projects_types(project):
    limited = project.key(graphs=["support"])
    assert vote(mint(limited), "up").status_code == 200
    for caller in (project.key(["read"]), project.admin, limited):
        problem(caller.post("/button-tokens", json=ARTIFACT | {"producer": "other"}), 403)
    huge = dict.fromkeys(ARTIFACT, "\U00020000" * 255)
    for fields, field in [({"expires_in": 86401}, "expires_in"), (huge, "body")]:
        assert faulty_fields(project.agent.post("/button-tokens", json=ARTIFACT | fields)) == [
            field
        ]
    project.admin.ok("PUT", "/learning-settings", {"refuse_unknown_artifact_types": True})
    assert faulty_fields(project.agent.post("/button-tokens", json=ARTIFACT)) == ["artifact_type"]


def test_a_vote_can_say_nothing_else(project):
    token = mint(project.agent)
    assert faulty_fields(vote(token, "sideways")) == ["vote"]
    assert faulty_fields(vote(token, "up", artifact_id="another")) == ["artifact_id"]
    for reason in ("x" * 501, "\0", 5):
        assert faulty_fields(vote(token, "down", reason=reason)) == ["reason"]
    problem(api_with(token).post("/votes", content="{"), 400)
    assert signals(project.agent) == []


def test_only_the_vote_is_open_to_other_origins(project):
    token, anyone = mint(project.agent), api_with(None)
    for reply in (anyone.options("/votes"), vote(token, "up"), vote(token, "?"), vote(None, "up")):
        assert reply.headers["Access-Control-Allow-Origin"] == "*"
        assert not {"access-control-allow-credentials", "set-cookie"} & set(reply.headers)
    minted = project.agent.post("/button-tokens", json=ARTIFACT)
    for reply in (anyone.options("/button-tokens"), minted, project.agent.get("/signals")):
        assert "Access-Control-Allow-Origin" not in reply.headers
