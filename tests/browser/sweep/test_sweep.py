"""Every page: no axe violation, no script or CSP error, and nothing off to the side.

LOOKS=all checks each page in every theme and width; otherwise in a seeded one of them.
With SCREENSHOTS_DIR set, each look at each page is also saved there.
"""

import pytest

from tests.browser.pages import PHONE
from tests.browser.sweep import stops
from tests.browser.sweep.crowd import Crowd
from tests.browser.sweep.tour import EVERY_LOOK, Tour
from tests.notifications.slack.stand_in import StandIn
from tests.support.receivers import MailServer, Receiver


@pytest.mark.timeout(1200)
def test_every_page_of_a_crowded_desk(new_desk, visit):
    desk, receiver, tour = new_desk(), Receiver().start(), Tour("crowded", EVERY_LOOK)
    desk.callback(receiver.stop)
    slack = desk.enter_context(StandIn())
    desk.serve(
        FEEDBACK_PRIVATE_HOSTS="127.0.0.1", **slack.settings(BOT_TOKEN="", SIGNING_SECRET="")
    )
    crowd = Crowd(desk, receiver)

    tour.page = visit(desk, name="admin")
    stops.on_any_desk(tour)
    stops.audit(tour, has_rows=True)
    stops.requests(tour, crowd)
    stops.things_in_settings(tour)
    invitation = stops.forms_in_settings(tour, crowd, slack)
    stops.errors(tour)
    tour.page = visit(desk, name=None)
    stops.signed_out(tour)
    tour.see("invitation", invitation)

    assert not tour.faults, "\n".join(tour.faults)
    assert tour.pages_left_out() == []


def test_the_console_on_a_phone(served, visit):
    tour = Tour("phone", [("dark", PHONE)])
    tour.page = visit(served, name="admin")
    stops.on_any_desk(tour)

    assert not tour.faults, "\n".join(tour.faults)


@pytest.mark.timeout(1200)
def test_every_page_of_an_empty_desk(new_desk, visit):
    smtp, tour = MailServer(), Tour("empty", EVERY_LOOK)
    desk = new_desk(FEEDBACK_EMAIL_URL=smtp.url).serve()

    tour.page = visit(desk, name="admin")
    stops.on_any_desk(tour)
    stops.audit(tour, has_rows=False)
    tour.page = visit(desk, name=None)
    stops.signed_out(tour)

    assert not tour.faults, "\n".join(tour.faults)
