"""A text taken apart into salutation, sentences and sign-off, and two such texts compared."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from feedback.domain.edits.lexicon import Lexicon, Matches
from feedback.domain.edits.text import CLAUSE, LINK, NUMBER, terms_of, without_links, words_of

_HEADER = re.compile(r"(?:subject|re|to|from|cc|date):", re.IGNORECASE)
_POSTSCRIPT = re.compile(r"p\.?p?\.?s\b", re.IGNORECASE)
_PAUSE = re.compile(r"[,!:;?\u2013\u2014]|(?<!\bM[rsx])(?<!\bDr)(?<!Mrs)(?<!Prof)\.| --? |$")
_FULL_STOP = re.compile(r"[.!?] ")
_NAME_PARTICLES = frozenset(
    ["the", "of", "and", "at", "from", "for", "de", "van", "von", "der", "team", LINK, "support"]
)
_MAX_LINE = 100
_MAX_SIGNATURE_LINES = 6

_MAX_SENTENCES = 200
_ITEM = re.compile(r"(?:[-*+\u2022\u2013]|\(?\d{1,2}[.)]|[a-z]\)|Step \d{1,2}[:.]) +")
_FIELD = re.compile(r"(?!Subject|To:|From:)\**[A-Z][\w ]{1,24}\**:\** \S")
_HEADING = re.compile(r"#{1,6} .+|\*\*[^*]{1,60}\*\*:?|[A-Z][A-Z &']{3,40}:?")
_SENTENCE_END = re.compile(
    r"(?<=[.!?\u3002])(?<!\b(?:Mr|Ms|Dr|St|vs)\.)"
    r"(?<!Mrs\.)(?<!Prof\.)(?<!\b[a-z]\.[a-z]\.)[\"')]? ++"
)
# These abbreviations can also end a sentence, so what follows them decides.
_ABBREVIATION = re.compile(
    r"\b(?:(?i:inc|ltd|co|corp|llc|plc|bros|jr|sr|etc|approx|dept|ave|rd|ext|tel|ref|incl"
    r"|jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec)|[A-Z])\.[\"')]?$"
)
_REST_OF_A_NAME = re.compile(r"[A-Z][\w&'-]*+(?: [A-Z][a-z]|[,.]|$)")
_WRAPPED_WIDTH = 60


def _take_greeting(lines: list[str], lexicon: Lexicon) -> tuple[str, list[str]]:
    """Returns the salutation, and the lines without it."""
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


def _take_closing(lines: list[str], lexicon: Lexicon) -> tuple[str, list[str]]:
    """Returns the sign-off with its signature, and the lines without them."""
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
    for stop in _FULL_STOP.finditer(last, max(len(last) - _MAX_LINE, 0)):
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


@dataclass(eq=False)
class Sentence:
    """Each property is computed on demand, because an edit leaves most sentences alone."""

    text: str
    paragraph: int
    lexicon: Lexicon

    @cached_property
    def words(self) -> list[str]:
        return words_of(self.text)

    @cached_property
    def terms(self) -> list[str]:
        return terms_of(self.text)

    @cached_property
    def found(self) -> Matches:
        return self.lexicon.find(self.terms)

    @cached_property
    def topic(self) -> set[str]:
        """The stems of the words that carry its meaning."""
        plain = {self.terms[span.start] for span in self.found.get("stop_words", ())}
        words = set(self.terms) - plain - {NUMBER, CLAUSE}
        figures = {word for word in self.words if word[0].isdigit()}
        return {word.removesuffix("s")[:5] for word in words} | figures

    def count(self, name: str) -> int:
        return len(self.found.get(name, ()))


class ParsedText:
    def __init__(self, text: str, lexicon: Lexicon) -> None:
        text, self.links = without_links(text)
        lines = [line.strip() for line in text.split("\n")]
        if len(lines) > 2 * _MAX_SENTENCES:
            del lines[_MAX_SENTENCES:-_MAX_SENTENCES]
        closing, lines = _take_closing(lines, lexicon)
        greeting, lines = _take_greeting(lines, lexicon)
        self.greeting = Sentence(greeting, 0, lexicon)
        self.closing = Sentence(closing, 0, lexicon)
        self.lines = lines
        sentences = list(_sentences(lines))
        if len(sentences) > _MAX_SENTENCES:
            del sentences[_MAX_SENTENCES // 2 : -_MAX_SENTENCES // 2]
        self.sentences = [Sentence(*sentence, lexicon) for sentence in sentences]

    @property
    def list_kinds(self) -> set[bool]:
        """Whether each list's items are numbered. One dash alone is no list."""
        items = [line for line in self.lines if _ITEM.match(line)]
        return {item[0].isalnum() for item in items} if len(items) > 1 else set()

    @property
    def has_fields(self) -> bool:
        """Lines such as `Room: 12` are a list without bullets."""
        return sum(bool(_FIELD.match(line)) for line in self.lines) > 1

    @property
    def has_headings(self) -> bool:
        return any(map(_is_heading, self.lines, self.lines[1:]))


def _is_heading(line: str, following: str) -> bool:
    if _HEADING.fullmatch(line):
        return True
    is_title = line[:1].isupper() and len(line.split()) <= 4 and line[-1] not in ".!?,"
    is_over_prose = following[:1].isupper() and following.endswith((".", "!", "?"))
    return is_title and is_over_prose and ": " not in line


def _sentences(lines: list[str]) -> Iterator[tuple[str, int]]:
    has_blank_lines = "\n\n" in "\n".join(lines).strip()
    paragraph = 0
    for line in _unwrapped(lines):
        item = _ITEM.match(line)
        if not line or not (has_blank_lines or item):
            paragraph += 1
        for sentence in _split(line[item.end() :] if item else line):
            if sentence:
                yield sentence, paragraph


def _split(line: str) -> Iterator[str]:
    start = 0
    for end in _SENTENCE_END.finditer(line):
        before, after = line[max(start, end.start() - 30) : end.start()], line[end.end() :][:60]
        if not _goes_on(before, after):
            yield line[start : end.start()]
            start = end.end()
    yield line[start:]


def _goes_on(before: str, after: str) -> bool:
    """True for "Acme Inc. for help" and "Acme Inc. Customer Care", not "Acme Inc. We ship"."""
    if before.endswith(" No."):
        return after[:1].isdigit()
    if not _ABBREVIATION.search(before):
        return False
    return not after[:1].isupper() or bool(_REST_OF_A_NAME.match(after))


def _unwrapped(lines: list[str]) -> list[str]:
    """Joins lines that a mail program broke in the middle of a sentence."""
    joined: list[list[str]] = []
    for previous, line in zip(["", *lines], lines, strict=False):
        is_open = previous and not previous.endswith((".", "!", "?", ":"))
        goes_on = line[:1].islower() or len(previous) >= _WRAPPED_WIDTH
        if line and is_open and goes_on and not _ITEM.match(line):
            joined[-1].append(line)
        else:
            joined.append([line])
    return [" ".join(parts) for parts in joined]


class Side:
    """One of the two texts, with the sentences that differ. Every rule treats both sides alike."""

    def __init__(self, draft: ParsedText, other: ParsedText) -> None:
        self.draft = draft
        unmatched = Counter(sentence.text for sentence in other.sentences)
        self.changed: list[Sentence] = []
        for sentence in draft.sentences:
            unmatched[sentence.text] -= 1
            if unmatched[sentence.text] < 0:
                self.changed.append(sentence)
        self.reworded: set[Sentence] = set()

    @cached_property
    def topic(self) -> set[str]:
        return {stem for sentence in self.changed for stem in sentence.topic}

    @cached_property
    def size(self) -> int:
        return sum(len(sentence.words) for sentence in self.changed)

    def count(self, name: str) -> int:
        return sum(sentence.count(name) for sentence in self.changed)


def compare(before: str, after: str, lexicon: Lexicon) -> tuple[Side, Side]:
    original, corrected = ParsedText(before, lexicon), ParsedText(after, lexicon)
    old, new = Side(original, corrected), Side(corrected, original)
    for side, other in (old, new), (new, old):
        # With numbers masked, two sentences may be the same although they share no topic.
        masked = {tuple(one.terms) for one in other.changed}
        side.reworded = {
            one
            for one in side.changed
            if tuple(one.terms) in masked or _shares_topic(one, side, other)
        }
    return old, new


def _shares_topic(sentence: Sentence, side: Side, other: Side) -> bool:
    shared = len(sentence.topic & other.topic)
    if len(side.changed) == len(other.changed) == 1:
        return shared > 0 or not sentence.topic
    return shared >= 2 or (shared == 1 and min(len(sentence.topic), len(other.topic)) <= 6)
