"""Checks on a place that the desk contacts: its name, its URL and its IP addresses.

Admins may name only public addresses. Only the operator can allow private ones.
"""

import re
import socket
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import urlsplit

from django.conf import settings

from feedback.client.errors import Forbidden, Unavailable

type Address = IPv4Address | IPv6Address

_NAT64 = ip_network("64:ff9b::/96")

_LOOPBACK = {"localhost", "127.0.0.1", "::1"}


def resolve(host: str, port: int) -> list[str]:
    return [str(found[4][0]) for found in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)]


def checked_addresses(host: str, port: int, *, secret_in_the_clear: bool = False) -> list[str]:
    """Resolve and check a host. Connect to the result: the name may resolve differently later."""
    try:
        addresses = resolve(host, port)
    except (OSError, UnicodeError):
        raise Unavailable(f"The name {host} cannot be resolved.") from None
    for address in map(ip_address, addresses):
        if _is_listed(host, port, address):
            continue
        if not _is_public(address):
            raise Forbidden(
                f"{host} is a loopback, private or link-local address. "
                "The desk's operator can allow it in FEEDBACK_PRIVATE_HOSTS."
            )
        if secret_in_the_clear:
            raise Forbidden(f"A key is sent to {host} only over https.")
    return addresses


def _is_public(address: Address) -> bool:
    if isinstance(address, IPv6Address):
        translated = IPv4Address(address.packed[-4:]) if address in _NAT64 else None
        if within := address.ipv4_mapped or address.sixtofour or translated:
            return _is_public(within)
        if address.is_site_local or address.is_reserved:
            return False
    return address.is_global and not address.is_multicast


def _is_listed(host: str, port: int, address: Address) -> bool:
    """An entry is a host, a host and port, or a network."""
    names = {host, f"[{host}]:{port}" if ":" in host else f"{host}:{port}"}
    for entry in settings.PRIVATE_HOSTS:
        with suppress(ValueError):
            if entry.lower() in names or address in ip_network(entry, strict=False):
                return True
    return False


def check_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}", name):
        raise ValueError("must be up to 64 letters, digits, dots, dashes and underscores")
    return name


def is_https_or_loopback(url: str) -> bool:
    """Whether what is sent there is encrypted, or else never leaves this machine."""
    with suppress(ValueError):
        parts = urlsplit(url)
        is_local = parts.scheme == "http" and parts.hostname in _LOOPBACK
        return is_local or (parts.scheme == "https" and bool(parts.hostname))
    return False
