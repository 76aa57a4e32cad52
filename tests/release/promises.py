"""What a release promises to the programs written against it, as lines of text.

Each line is a subject, a sign and a detail:

    POST /requests body.title + string       offered: it may not go
    POST /requests body ! title is required  demanded of the caller: no new one may come
    POST /requests body.title < maxLength 9  a ceiling, which may only rise; > is a floor
"""

import re
from typing import NamedTuple

_LINE = re.compile(r"(.+?) ([+!<>]) (.+)")


class Promise(NamedTuple):
    subject: str
    sign: str
    detail: str

    def __str__(self):
        return " ".join(self)


def as_text(promises):
    return "".join(f"{promise}\n" for promise in sorted(set(promises)))


def from_text(text):
    return {Promise(*_LINE.fullmatch(line).groups()) for line in text.splitlines()}


def breaks(released, current, named=frozenset()):
    """Sentences on what would stop a program that works with `released`, unless it is `named`.

    A name is a promise's whole line, or a subject that is gone with all its parts. A subject that
    remains is not enough, or one break of a function would excuse every other.
    """
    released, current = set(released), set(current)
    known = {promise.subject for promise in released}
    removed = (known - {promise.subject for promise in current}) & named
    gone = [
        f"No longer offered: {promise}"
        for promise in released - current
        if promise.sign == "+" and str(promise) not in named and not _is_part(promise, removed)
    ]
    demanded = [
        f"Newly demanded: {promise}"
        for promise in current - released
        if promise.sign != "+" and promise.subject in known and not _is_looser(promise, released)
        if str(promise) not in named
    ]
    return sorted(gone + demanded)


def _is_part(promise, subjects):
    return any(re.match(rf"{re.escape(each)}($|[ .\[])", promise.subject) for each in subjects)


def _is_looser(promise, released):
    if promise.sign == "!":
        return False
    name, value = promise.detail.split()
    return any(
        (float(value) > float(old.detail.split()[1])) == (promise.sign == "<")
        for old in released
        if old[:2] == promise[:2] and old.detail.split()[0] == name
    )
