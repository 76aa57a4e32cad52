"""Starting quickly."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def loading_without_gc() -> Iterator[None]:
    """Load long-lived objects with the garbage collector off, and then freeze them.

    Scanning them would slow the start, and then stall a request at each full collection.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
