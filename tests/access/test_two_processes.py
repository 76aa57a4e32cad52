"""Two real `serve` processes behind HTTPS, on one PostgreSQL and a Redis of their own."""

import signal
import time
from contextlib import ExitStack

import httpx
import pytest
import redis

from feedback.access.rate_limit import SWAP_SECONDS
from tests.support.api import Api
from tests.support.desk import Desk
from tests.support.problems import problem
from tests.support.processes import free_port, redis_server
from tests.support.seed import PASSWORD
from tests.support.waits import eventually

pytestmark = pytest.mark.services
LIMIT = 20
PUBLIC = "https://desk.example.com"


@pytest.fixture(scope="module")
def desk(template_on, tmp_path_factory):
    with ExitStack() as stack:
        redis_port, second = free_port(), free_port()
        server = stack.enter_context(redis_server(redis_port))
        template = template_on("postgresql")
        variables = {
            "FEEDBACK_BROKER_URL": f"redis://127.0.0.1:{redis_port}/0",
            "FEEDBACK_RATE_LIMIT": LIMIT,
            "FEEDBACK_PUBLIC_URL": PUBLIC,
        }
        made = stack.enter_context(Desk(template, tmp_path_factory.mktemp("two"), **variables))
        made.serve().start("serve", "--port", second)
        made.urls, made.redis_server = [made.url, f"http://127.0.0.1:{second}"], server
        made.redis = stack.enter_context(redis.Redis(port=redis_port))
        yield made


@pytest.fixture
def one_minute():
    """So that a test's calls fall within one."""
    eventually(lambda: time.time() % 60 < 52)


def shared_counts(desk):
    names = desk.redis.keys(f"feedback-desk:rate:*:{int(time.time() // 60)}")
    return [sorted(map(int, desk.redis.hvals(name))) for name in names]


def first_refusal(api):
    """It may take a swap or two. Alone, a process would take twice as many calls as are tried."""
    for _ in range(LIMIT // 4):
        if not (response := api.get("/requests")).is_success:
            break
        time.sleep(2 * SWAP_SECONDS)
    return response


def test_a_key_has_one_limit_over_both(desk, one_minute):
    with Api(desk.urls[1], desk.agent.secret) as through_second:
        both = desk.agent, through_second
        assert all(both[n % 2].get("/requests").is_success for n in range(LIMIT))
        eventually(lambda: [LIMIT // 2] * 2 in shared_counts(desk))
        for api in both:
            refused = first_refusal(api)
            problem(refused, 429, "rate-limited")
            assert 1 <= int(refused.headers["Retry-After"]) <= 60
    assert desk.auditor.get("/requests").is_success


def test_with_redis_frozen_calls_go_through_and_are_counted_afterwards(desk, one_minute):
    desk.redis_server.signal(signal.SIGSTOP)
    try:
        assert all(desk.stranger.get("/requests").is_success for _ in range(6))
        desk.server.wait_for_output("each process limits keys alone")
    finally:
        desk.redis_server.signal(signal.SIGCONT)
    desk.stranger.get("/requests")
    eventually(lambda: [7] in shared_counts(desk))


def sign_in(url, password, address):
    token = "x" * 32
    headers = {"X-Forwarded-For": address, "X-Forwarded-Proto": "https", "Origin": PUBLIC}
    fields = {"login": "reviewer@example.com", "password": password, "csrfmiddlewaretoken": token}
    headers["Cookie"] = f"csrftoken={token}"
    return httpx.post(f"{url}/sign-in/", data=fields, headers=headers, timeout=60).status_code


def test_wrong_passwords_count_over_both_by_the_address_that_the_proxy_gives(desk):
    assert [sign_in(desk.urls[n % 2], "wrong", "192.0.2.1") for n in range(5)] == [200] * 5
    assert [sign_in(url, PASSWORD, "192.0.2.1") for url in desk.urls] == [429, 429]
    assert sign_in(desk.url, PASSWORD, "192.0.2.2") == 302


def test_only_pages_are_redirected_to_https(desk):
    with httpx.Client(base_url=desk.url, headers={"X-Forwarded-Proto": "http"}) as plain:
        assert plain.get("/sign-in/").headers["Location"] == f"{PUBLIC}/sign-in/"
        statuses = [plain.get(path).status_code for path in ("/healthz", "/readyz", "/api/v1/log")]
    assert statuses == [200, 200, 401]
