import time


def eventually(check, *, timeout=30.0, what=None):
    """The first truthy result of `check`. The timeout only ends a test that has already failed."""
    started = time.monotonic()
    while not (result := check()):
        waited = time.monotonic() - started
        assert waited < timeout, f"never happened: {what or check}"
        # Many checks are calls to a desk, and take the processor from what they wait for.
        time.sleep(min(0.03 + waited / 8, 0.3))
    return result
