"""A write whose transaction has ended under it never passes for one that was stored."""

from contextlib import suppress

import pytest
from django.db import DatabaseError, connection, transaction

from feedback.client.errors import Unavailable
from feedback.db.transactions import atomic_write
from feedback.work.models import Worker


def lose_the_transaction_and_carry_on():
    """As when the disk fills within a step that is allowed to fail."""
    with suppress(DatabaseError), transaction.atomic():
        connection.cursor().execute("ROLLBACK")
        raise DatabaseError("disk I/O error")


@pytest.mark.parametrize("then", [lambda: None, Worker.objects.exists], ids=["ends", "goes on"])
def test_an_error_that_was_caught_still_fails_the_write(db, then):
    @atomic_write()
    def write():
        Worker.objects.create(name="half stored", seen_at="2000-01-01T00:00:00Z")
        lose_the_transaction_and_carry_on()
        then()

    with pytest.raises(Unavailable, match="Nothing was stored"):
        write()
    assert not Worker.objects.filter(name="half stored").exists()
