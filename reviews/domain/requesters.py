"""Whom a request's `requested_by` names. It is free text, and agents write it in many ways."""

import re
import unicodedata

_ADDRESS = re.compile(r"[\w%+][\w.%+'-]*@\w[\w-]*(?:\.[\w-]+)*")
_HANDLE = re.compile(r"[\w.+'-]+")
_LETTERS = re.compile(r"[^\W_]+")


def is_named(email: str, requested_by: str | None) -> bool:
    """An address names only its mailbox. A name without one may be anyone who goes by it."""
    text, mailbox = _folded(requested_by or ""), _mailbox(_folded(email))
    if mailbox in (_mailbox(text.strip()), *map(_mailbox, _ADDRESS.findall(text))):
        return True
    names = [part for part in re.split(r"[,;]| and ", text) if not _ADDRESS.search(part)]
    return _goes_by(mailbox.rpartition("@")[0], " ".join(names))


def has_address(email: str, requested_by: str | None) -> bool:
    text = (requested_by or "").strip().lower()
    return email in (text, *_ADDRESS.findall(text))


def _folded(text: str) -> str:
    """Without case, accents or invisible characters."""
    letters = unicodedata.normalize("NFKD", text.casefold())
    return "".join(each for each in letters if unicodedata.category(each) not in {"Mn", "Cf"})


def _mailbox(address: str) -> str:
    """Mail for kim+refunds@example.com goes to kim@example.com."""
    user, _, domain = address.rpartition("@")
    return f"{user.partition('+')[0]}@{domain}"


def _goes_by(user: str, name: str) -> bool:
    """`kim.lee` goes by `kimlee`, `CORP\\kim_lee` and `Lee Kim`, but not by `kim.park`."""
    words = _LETTERS.findall(user)
    handles = ["".join(_LETTERS.findall(handle)) for handle in _HANDLE.findall(name)]
    return bool(words) and (
        "".join(words) in (*handles, "".join(handles)) or {*words} <= {*handles}
    )
