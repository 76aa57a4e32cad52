import time


def eventually(check, *, timeout=30.0, what=None):
    """The first truthy result of `check`. The timeout only ends a test that has already failed."""
    deadline = time.monotonic() + timeout
    while not (result := check()):
        assert time.monotonic() < deadline, f"never happened: {what or check}"
        time.sleep(0.03)
    return result
