"""Web and email addresses."""

import re

LINK = "weblink"
_PIECE = re.compile(r"[^\s<>()\[\]\"`*]++")
_HOST = re.compile(
    r"(?:[\w.+'-]++@)?(?:[\w-]++\.)++([a-z]{2,}+)(?::\d++)?(?=$|[/?#])", re.IGNORECASE
)
# Without a scheme or a path, only these endings tell a site from a file's name.
_SITE_ENDINGS = frozenset(
    [
        "com",
        "org",
        "net",
        "io",
        "co",
        "dev",
        "app",
        "ai",
        "edu",
        "gov",
        "uk",
        "de",
        "eu",
        "us",
        "example",
        "test",
    ]
)


def without_links(text: str) -> tuple[str, set[str]]:
    """The text with one word for each address, whose parts are not prose; and those."""
    links: set[str] = set()

    def take(piece: re.Match[str]) -> str:
        address = piece[0].rstrip(".,;:!?'")
        if "." not in address and "://" not in address:
            return piece[0]
        if not _is_link(link := address.lstrip("'").removeprefix("mailto:")):
            return piece[0]
        links.add(link.rstrip("/") if "/" in link.rstrip("/") else link.rstrip("/").lower())
        return LINK + piece[0][len(address) :]

    return _PIECE.sub(take, text), links


def _is_link(piece: str) -> bool:
    if "://" in piece or piece.lower().startswith("www."):
        return True
    host = _HOST.match(piece)
    return host is not None and ("@" in host[0] or "/" in piece or host[1] in _SITE_ENDINGS)
