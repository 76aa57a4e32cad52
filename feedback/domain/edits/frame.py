"""The salutation and the sign-off: they have labels of their own, and are no part of the body."""

import re

from feedback.domain.edits.lexicon import Lexicon
from feedback.domain.edits.links import LINK
from feedback.domain.edits.words import CLAUSE, terms_of

_HEADER = re.compile(r"(?:subject|re|to|from|cc|date):", re.IGNORECASE)
_POSTSCRIPT = re.compile(r"p\.?p?\.?s\b", re.IGNORECASE)
_PAUSE = re.compile(r"[,!:;?\u2013\u2014]|(?<!\bM[rsx])(?<!\bDr)(?<!Mrs)(?<!Prof)\.| --? |$")
_SENTENCE_END = re.compile(r"[.!?] ")
_NAME_PARTICLES = frozenset(
    ["the", "of", "and", "at", "from", "for", "de", "van", "von", "der", "team", LINK, "support"]
)
_MAX_LINE = 100
_MAX_SIGNATURE_LINES = 6


def take_greeting(lines: list[str], lexicon: Lexicon) -> tuple[str, list[str]]:
    """The salutation, and the lines without it."""
    for index, line in enumerate(lines[:6]):
        if line and not _HEADER.match(line):
            end = _greeting_end(line[:_MAX_LINE], lexicon, is_last=index == len(lines) - 1)
            return line[:end], [*lines[:index], line[end:].lstrip(), *lines[index + 1 :]]
    return "", lines


def _greeting_end(line: str, lexicon: Lexicon, is_last: bool) -> int:
    pauses = list(_PAUSE.finditer(line))
    opening = line[: pauses[0].start()]
    extra = _words_after("greetings", opening, lexicon)
    if extra is None:
        is_address = line.endswith((",", "\u2014", " -")) and _is_name(line) and not is_last
        return len(line) if is_address else 0
    if extra > 5 or (extra > 2 and not _is_name(opening.split(maxsplit=2)[-1])):
        return len(" ".join(opening.split(" ")[:-extra]))
    if not extra and len(pauses) > 1 and pauses[0][0] == ",":
        name = line[pauses[0].end() : pauses[1].start()]
        if len(name.split()) <= 2 and _is_name(name):
            return pauses[1].end()
    return pauses[0].end()


def take_closing(lines: list[str], lexicon: Lexicon) -> tuple[str, list[str]]:
    """The sign-off with the signature under it, and the lines without them."""
    end = next((at for at, line in enumerate(lines) if at and _POSTSCRIPT.match(line)), len(lines))
    filled = [at for at in range(end) if lines[at]]
    start = end
    for at in reversed(filled[1:][-_MAX_SIGNATURE_LINES:]):
        line = lines[at]
        if _is_sign_off(line, lexicon) or (start < end and _leads_to_a_name(line)):
            return "\n".join(lines[at:end]), lines[:at] + lines[end:]
        is_bare_name = at == filled[-1] and line.isalpha()
        if not (is_bare_name or _is_signature(line)):
            break
        start = at
    if start < end and (not lines[start - 1] or lines[start - 1].endswith((".", "!", "?"))):
        return "\n".join(lines[start:end]), lines[:start] + lines[end:]
    return _take_inline_closing(lines, lexicon)


def _take_inline_closing(lines: list[str], lexicon: Lexicon) -> tuple[str, list[str]]:
    last = lines[-1] if lines else ""
    for stop in _SENTENCE_END.finditer(last, max(len(last) - _MAX_LINE, 0)):
        rest = last[stop.end() :]
        is_signed = rest.startswith(("-", "\u2013", "\u2014")) and _is_name(rest)
        # A bare "Thanks!" at the end of a line is gratitude; with a name it is a sign-off.
        is_thanks = "thank" in rest.lower() and not rest.partition(",")[2]
        if is_signed or (_is_sign_off(rest, lexicon) and not is_thanks):
            return rest, [*lines[:-1], last[: stop.end()].rstrip()]
    return "", lines


def _is_sign_off(line: str, lexicon: Lexicon) -> bool:
    if len(line) > _MAX_LINE:
        return False
    phrase, *name = re.split(r"[,!.\u2013\u2014]| - ", line, maxsplit=1)
    signed = "".join(name).strip("!. ")
    is_phrase = _words_after("closings", phrase, lexicon) == 0
    return is_phrase and (not any(map(str.isalpha, signed)) or _is_name(signed))


def _leads_to_a_name(line: str) -> bool:
    return line.endswith(",") and len(line.split()) <= 8


def _is_signature(line: str) -> bool:
    if len(line) > _MAX_LINE or line.endswith(("?", "!", ":")) or line.startswith(("*", "#")):
        return False
    is_sentence = line.endswith(".") and not re.search(r"\b(?:[A-Z]|Inc|Ltd|Co)\.$", line)
    is_item = line[0].isdigit() and line[1:3] in (". ", ") ")
    is_field = ": " in line and not line.lower().startswith(("tel", "phone", "mob", "email"))
    return not (is_sentence or is_item or is_field) and _is_name(line, most=9)


def _is_name(text: str, most: int = 5) -> bool:
    words = [word for word in text.split() if word[0].isalpha()]
    if not words:
        return any(map(str.isalnum, text))
    is_capitalised = all(word[0].isupper() or word in _NAME_PARTICLES for word in words)
    return len(words) <= most and is_capitalised


def _words_after(name: str, text: str, lexicon: Lexicon) -> int | None:
    """How many words follow the listed phrase that the text starts with, if it starts with one."""
    terms = terms_of(text)
    for span in lexicon.find(terms).get(name, ()):
        if span.start <= 1:
            return sum(term != CLAUSE for term in terms[span.end :])
    return None
