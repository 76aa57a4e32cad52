import pytest

from tests.client.mcp.rig import GENERATIONS, Rig
from tests.support.desk import Desk


def pytest_itemcollected(item):
    """One worker takes the whole folder, so that it shares one desk."""
    item.add_marker(pytest.mark.xdist_group("mcp"))


@pytest.fixture(scope="package")
def short_leases(template, tmp_path_factory):
    with Desk(template, tmp_path_factory.mktemp("mcp"), FEEDBACK_LEASE_SECONDS=2) as desk:
        yield desk.serve()
        desk.assert_log_verifies()


@pytest.fixture
def rig(short_leases, tmp_path):
    with Rig(short_leases, tmp_path) as made:
        yield made


@pytest.fixture(params=GENERATIONS)
def generation(request):
    return request.param
