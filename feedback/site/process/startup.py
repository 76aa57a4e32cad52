"""Starting quickly."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def loading_without_gc() -> Iterator[None]:
    """For loading what lasts as long as the process, which the collector need never look at.

    Looking would slow the start, and then stall a request for as long at each full collection.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
