"""A text taken apart: salutation, sentences in paragraphs, sign-off and links."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from feedback.domain.edits.frame import take_closing, take_greeting
from feedback.domain.edits.lexicon import Lexicon
from feedback.domain.edits.links import without_links
from feedback.domain.edits.phrases import Found
from feedback.domain.edits.words import CLAUSE, NUMBER, terms_of, words_of

MAX_SENTENCES = 200
_ITEM = re.compile(r"(?:[-*+\u2022\u2013]|\(?\d{1,2}[.)]|[a-z]\)|Step \d{1,2}[:.]) +")
_FIELD = re.compile(r"(?!Subject|To:|From:)\**[A-Z][\w ]{1,24}\**:\** \S")
_HEADING = re.compile(r"#{1,6} .+|\*\*[^*]{1,60}\*\*:?|[A-Z][A-Z &']{3,40}:?")
_SENTENCE_END = re.compile(
    r"(?<=[.!?\u3002])(?<!\b(?:Mr|Ms|Dr|St|vs)\.)"
    r"(?<!Mrs\.)(?<!Prof\.)(?<!\b[a-z]\.[a-z]\.)[\"')]? ++"
)
# These can end a sentence as well, so it depends on what follows.
_ABBREVIATION = re.compile(
    r"\b(?:(?i:inc|ltd|co|corp|llc|plc|bros|jr|sr|etc|approx|dept|ave|rd|ext|tel|ref|incl"
    r"|jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec)|[A-Z])\.[\"')]?$"
)
_REST_OF_A_NAME = re.compile(r"[A-Z][\w&'-]*+(?: [A-Z][a-z]|[,.]|$)")
_WRAPPED_WIDTH = 60


@dataclass(eq=False)
class Sentence:
    """Read only as far as it is asked about, since an edit leaves most sentences alone."""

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
    def found(self) -> Found:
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


class Draft:
    def __init__(self, text: str, lexicon: Lexicon) -> None:
        text, self.links = without_links(text)
        lines = [line.strip() for line in text.split("\n")]
        if len(lines) > 2 * MAX_SENTENCES:
            del lines[MAX_SENTENCES:-MAX_SENTENCES]
        closing, lines = take_closing(lines, lexicon)
        greeting, lines = take_greeting(lines, lexicon)
        self.greeting = Sentence(greeting, 0, lexicon)
        self.closing = Sentence(closing, 0, lexicon)
        self.lines = lines
        sentences = list(_sentences(lines))
        if len(sentences) > MAX_SENTENCES:
            del sentences[MAX_SENTENCES // 2 : -MAX_SENTENCES // 2]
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
    """As in "Acme Inc. for help" and "Acme Inc. Customer Care", but not "Acme Inc. We ship"."""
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
