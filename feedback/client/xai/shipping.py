"""Taking runs to a desk, on a thread of their own, so that no agent waits for the network."""

import atexit
import logging
import os
import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator

from feedback.client.connection import Connection
from feedback.client.errors import DeskError, Misconfigured, NotFound, Unauthorized, Unavailable
from feedback.client.resuming import HttpThreads, ThreadDesk
from feedback.client.wire import limits
from feedback.client.wire.provenance import ProvenanceBatch
from feedback.client.xai.packing import Parcel
from feedback.client.xai.shelf import Shelf
from feedback.client.xai.trimming import Body, size_of

logger = logging.getLogger(__name__)

FLUSH_SECONDS = 5.0
# Long enough for a busy agent's runs to share a call, too short for a reviewer to notice.
_LINGER_SECONDS = 0.1
_FIRST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS = 0.5, 15.0
_MOST_WAITING_PARCELS = 5000
# Time or an operator may mend these. Any other refusal would only be repeated.
_PASSING = (Unavailable, Unauthorized, Misconfigured)

_changed = threading.Condition()
_shippers: dict[ThreadDesk, "_Shipper"] = {}
#: Desks that will never get some records, until a flush has said so.
_with_losses: set[ThreadDesk] = set()


def ship(desk: ThreadDesk, parcel: Parcel) -> None:
    with _changed:
        waiting = _shipper_for(desk).waiting
        if len(waiting) < _MOST_WAITING_PARCELS:
            waiting.append(parcel)
            return
    _lose(desk, "runs end faster than they can be sent")


def send_spooled(desk: ThreadDesk) -> None:
    """Start on what earlier processes left on disk."""
    if Shelf(desk):
        with _changed:
            _shipper_for(desk)


def flush(desks: Iterable[ThreadDesk] | None = None, *, timeout: float = FLUSH_SECONDS) -> bool:
    """Have all that waits tried at once. True if it arrived, and none was lost since last time."""
    with _changed:
        wanted = set(_shippers if desks is None else desks)
        rounds = {s: s.hurry() for desk, s in _shippers.items() if desk in wanted}
        _changed.wait_for(lambda: all(s.has_done(n) for s, n in rounds.items()), timeout)
        lost = wanted & _with_losses
        _with_losses.difference_update(lost)
        return not lost and all(s.has_done(n) and not s.is_away for s, n in rounds.items())


def _shipper_for(desk: ThreadDesk) -> "_Shipper":
    if desk not in _shippers:
        shipper = _Shipper(desk)
        try:
            threading.Thread(target=shipper.run, name="provenance", daemon=True).start()
        except RuntimeError:  # The interpreter is shutting down, and `_at_exit` takes over.
            shipper.has_thread = False
        _shippers[desk] = shipper
    return _shippers[desk]


def _lose(desk: ThreadDesk, cause: str) -> None:
    with _changed:
        _with_losses.add(desk)
    logger.warning("Some provenance is not kept: %s", cause)


class _Shipper:
    """Lives for as long as its desk has something coming."""

    def __init__(self, desk: ThreadDesk) -> None:
        self.waiting: deque[Parcel] = deque()
        self.is_away = False
        self.has_thread = True
        self._desk, self._shelf = desk, Shelf(desk)
        self._in_hand: deque[list[Body]] = deque()
        self._begun = self._done = self._wanted = 0

    def hurry(self) -> int:
        """Returns the number of a round that will take all that is waiting now."""
        self._wanted = self._begun + 1
        _changed.notify_all()
        return self._wanted

    def has_done(self, round_: int) -> bool:
        return self._done >= round_ or _shippers.get(self._desk) is not self

    def run(self) -> None:
        pause = _LINGER_SECONDS
        while True:
            with _changed:
                _changed.wait_for(lambda: self._wanted > self._begun, pause)
                self._begun += 1
            self.make_a_round()
            with _changed:
                self._done = self._begun
                _changed.notify_all()
                if not (self.waiting or self.is_away):
                    del _shippers[self._desk]
                    return
            longer = min(max(2 * pause, _FIRST_RETRY_SECONDS), _LONGEST_RETRY_SECONDS)
            pause = longer if self.is_away else _LINGER_SECONDS

    def make_a_round(self) -> None:
        self._in_hand.extend(_batches(self._packed()))
        try:
            while self._in_hand:
                self._send(self._in_hand[0])
                self._in_hand.popleft()
            for batch in self._shelf.taken():
                self._send(batch)
            self.is_away = False
        except Exception as error:
            if not self.is_away:
                cause = error.detail if isinstance(error, DeskError) else type(error).__name__
                logger.warning("Provenance will be sent later: %s", cause)
            self.is_away = True
            self._shelve(self._in_hand)
            self._in_hand.clear()

    def shelve_the_rest(self) -> None:
        """A call may still hang on a batch. Sent twice, it is stored once."""
        self._shelve([*self._in_hand.copy(), *_batches(self._packed())])

    def _shelve(self, batches: Iterable[list[Body]]) -> None:
        if not all(map(self._shelf.put, batches)):
            _lose(self._desk, "the desk is away, and the spool is full")

    def _packed(self) -> Iterator[Body]:
        with _changed:
            parcels, self.waiting = self.waiting, deque()
        for parcel in parcels:
            try:
                yield from parcel.packed()
            except Exception as error:
                _lose(self._desk, f"packing a run raised {type(error).__name__}")

    def _send(self, batch: list[Body]) -> None:
        try:
            refused = self._desk.record(ProvenanceBatch.model_construct(records=batch)).refused
        except _PASSING:
            raise
        except DeskError as error:
            if not (isinstance(error, NotFound) and _is_a_stand_in(self._desk)):
                _lose(self._desk, error.detail)
        except Exception as error:
            _lose(self._desk, f"storing it raised {type(error).__name__}")
        else:
            if refused:
                _lose(self._desk, f"{len(refused)} refused. {refused[0].error.get('detail')}")


def _is_a_stand_in(desk: ThreadDesk) -> bool:
    return isinstance(desk, HttpThreads) and not isinstance(desk.line, Connection)


def _batches(records: Iterable[Body]) -> Iterator[list[Body]]:
    batch: list[Body] = []
    size = 0
    for record in records:
        batch.append(record)
        size += size_of(record)
        # Well under the limit, since a proxy before the desk often has a lower one.
        if len(batch) >= limits.MAX_BATCH_ITEMS or size >= limits.MAX_BATCH_BYTES // 32:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


@atexit.register
def _at_exit() -> None:
    deadline = time.monotonic() + FLUSH_SECONDS
    for shipper in list(_shippers.values()):
        if not shipper.has_thread:
            shipper.make_a_round()
    threaded = [desk for desk, shipper in list(_shippers.items()) if shipper.has_thread]
    flush(threaded, timeout=max(deadline - time.monotonic(), 0))
    for shipper in list(_shippers.values()):
        shipper.shelve_the_rest()


def _forget_the_parents() -> None:
    global _changed
    _changed = threading.Condition()
    _shippers.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_the_parents)
