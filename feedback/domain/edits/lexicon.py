"""The phrase lists behind the labels, their notation, and a tree that finds them in one pass.

The default lists are in lexicon.toml.
"""

import reprlib
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from itertools import chain, product
from types import MappingProxyType
from typing import NamedTuple

from feedback.domain.edits.text import CLAUSE, NUMBER, normalised, terms_of

_ANY = "*"
MAX_CHARACTERS = 1000
MAX_WORDS = 12
_MAX_OPTIONAL = 4

type Choice = frozenset[str]
type Matches = dict[str, list[Span]]


MAX_PHRASES = 1000


_quoted = reprlib.Repr(maxstring=80).repr


class Span(NamedTuple):
    start: int
    end: int


@dataclass(slots=True)
class PhraseTree:
    branches: dict[Choice, "PhraseTree"] = field(default_factory=dict)
    by_term: dict[str, list["PhraseTree"]] = field(default_factory=dict)
    # The lists that have a phrase ending here. The value is False if that phrase is an exception.
    ends: dict[str, bool] = field(default_factory=dict)

    def add(self, name: str, phrase: str) -> None:
        for choices in _readings(phrase.removeprefix("!")):
            node = self
            for choice in choices:
                node = node._branch(choice)
            node.ends[name] = node.ends.get(name, True) and not phrase.startswith("!")

    def _branch(self, choice: Choice) -> "PhraseTree":
        if choice not in self.branches:
            self.branches[choice] = PhraseTree()
            for term in choice:
                self.by_term.setdefault(term, []).append(self.branches[choice])
        return self.branches[choice]

    def find(self, terms: Sequence[str]) -> Matches:
        """The phrases in a sentence, by list. If two overlap, the first and longest wins."""
        found: Matches = {}
        read_to: dict[str, int] = {}
        for start, term in enumerate(terms):
            if term not in self.by_term:
                continue
            for name, (end, counts) in self._longest(terms, start).items():
                if start >= read_to.get(name, 0):
                    read_to[name] = end
                    if counts:
                        found.setdefault(name, []).append(Span(start, end))
        return found

    def _longest(self, terms: Sequence[str], start: int) -> dict[str, tuple[int, bool]]:
        longest: dict[str, tuple[int, bool]] = {}
        nodes, end = self.by_term[terms[start]], start + 1
        while nodes:
            term = terms[end] if end < len(terms) else CLAUSE
            following: list[PhraseTree] = []
            for node in nodes:
                for name, counts in node.ends.items():
                    if longest.get(name) != (end, False):
                        longest[name] = (end, counts)
                following += node.by_term.get(term, ())
                if term != CLAUSE:
                    following += node.by_term.get(_ANY, ())
            nodes, end = following, end + 1
        return longest


def _readings(phrase: str) -> Iterator[list[Choice]]:
    """The phrase with and without each of its optional words."""
    if len(phrase) > MAX_CHARACTERS:
        raise ValueError(f"is longer than {MAX_CHARACTERS} characters")
    parts = [_forms(part) for part in normalised(phrase).split()]
    if sum(len(forms) > 1 for forms in parts) > _MAX_OPTIONAL:
        raise ValueError(f"has more than {_MAX_OPTIONAL} optional words")
    for forms in product(*parts):
        choices = list(chain.from_iterable(forms))
        if all(choice <= {CLAUSE, _ANY} for choice in choices):
            raise ValueError("needs a word that is not optional")
        if _ANY in choices[0]:
            raise ValueError(f"starts with {_ANY}")
        if len(choices) > MAX_WORDS:
            raise ValueError(f"has more than {MAX_WORDS} words")
        yield choices


def _forms(part: str) -> list[list[Choice]]:
    if part.startswith("[") and part.endswith("]"):
        return [_choices(part[1:-1]), []]
    return [_choices(part)]


def _choices(part: str) -> list[Choice]:
    if "[" in part or "]" in part:
        raise ValueError("has brackets that are not around one word")
    options = [_terms(option) for option in part.split("|")]
    if len(options) == 1:
        return [frozenset([term]) for term in options[0]]
    if any(len(option) != 1 for option in options):
        raise ValueError("needs one word, with no contraction or hyphen, on each side of |")
    return [frozenset(option[0] for option in options)]


def _terms(word: str) -> list[str]:
    return [word] if word in (_ANY, CLAUSE, NUMBER) else terms_of(word)[1:]


class Lexicon:
    """A set of phrase lists. Building one costs as much as labelling many edits, so reuse it."""

    def __init__(self, lists: Mapping[str, Sequence[str]]) -> None:
        self._tree = PhraseTree()
        for name, phrases in lists.items():
            self._add(name, phrases)
        self.lists: Mapping[str, tuple[str, ...]] = MappingProxyType(
            {name: tuple(phrases) for name, phrases in lists.items()}
        )

    def replacing(self, lists: Mapping[str, Sequence[str]]) -> "Lexicon":
        """A lexicon with these lists in place of those of the same names."""
        for name in lists:
            if name not in self.lists:
                known = ", ".join(sorted(self.lists))
                raise ValueError(f"Unknown phrase list {_quoted(name)}. The lists are: {known}.")
        return Lexicon({**self.lists, **lists}) if lists else self

    def find(self, terms: Sequence[str]) -> Matches:
        return self._tree.find(terms)

    def _add(self, name: str, phrases: object) -> None:
        if not isinstance(phrases, list | tuple):
            raise ValueError(f"{name}: expected a list of phrases.")
        if len(phrases) > MAX_PHRASES:
            raise ValueError(f"{name}: a list holds at most {MAX_PHRASES} phrases.")
        for phrase in phrases:
            if not isinstance(phrase, str):
                raise ValueError(f"{name}: the phrase {_quoted(phrase)} is not text.")
            try:
                self._tree.add(name, phrase)
            except ValueError as error:
                raise ValueError(f"{name}: the phrase {_quoted(phrase)} {error}.") from None


DEFAULT_LEXICON = Lexicon(
    tomllib.loads(files("feedback.domain.edits").joinpath("lexicon.toml").read_text("utf-8"))
)
