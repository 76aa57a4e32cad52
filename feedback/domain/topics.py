"""Topic patterns. Dots divide segments: `*` stands for one, and a final `>` for one or more."""

import re
from collections.abc import Iterable

_SEGMENT = r"(?:[a-z0-9_-]+|\*)"
_PATTERN = re.compile(rf"(?:{_SEGMENT}\.)*(?:{_SEGMENT}|>)")


def check_pattern(pattern: str) -> str:
    if not _PATTERN.fullmatch(pattern):
        raise ValueError(
            "must be lower-case names between dots, with `*` for one name or a final `>` for "
            "the rest, such as request.*"
        )
    return pattern


def matches(pattern: str, topic: str) -> bool:
    wanted, segments = pattern.split("."), topic.split(".")
    if wanted[-1] == ">":
        wanted[-1:] = ["*"] * max(len(segments) - len(wanted) + 1, 1)
    if len(wanted) != len(segments):
        return False
    return all(want in {"*", segment} for want, segment in zip(wanted, segments, strict=True))


def overlap(pattern: str, shape: str) -> bool:
    """Whether a pattern matches some topic of a shape, in which `*` stands for any name."""
    wanted = dict(enumerate(pattern.split(".")))
    names = (wanted.get(i, "x") if name == "*" else name for i, name in enumerate(shape.split(".")))
    return matches(pattern, ".".join(names))


def as_segment(value: str) -> str:
    """A user's value as one segment that a pattern can name: `Acme.Mail` is `acme_mail`."""
    return re.sub(r"[^a-z0-9_-]", "_", value.lower())


def matches_any(patterns: Iterable[str], topic: str) -> bool:
    """Whether any pattern matches. An entry that matches several is still delivered once."""
    return any(matches(pattern, topic) for pattern in patterns)
