from contextlib import suppress
from urllib.parse import urlsplit

_LOOPBACK = {"localhost", "127.0.0.1", "::1"}


def is_private_on_the_way(url: str) -> bool:
    """Whether what is sent there is encrypted, or else never leaves this machine."""
    with suppress(ValueError):
        parts = urlsplit(url)
        is_local = parts.scheme == "http" and parts.hostname in _LOOPBACK
        return is_local or (parts.scheme == "https" and bool(parts.hostname))
    return False
