"""The phrase lists that the labels rest on. Ours are in lexicon.toml."""

import reprlib
import tomllib
from collections.abc import Mapping, Sequence
from importlib.resources import files
from types import MappingProxyType

from feedback.domain.edits.phrases import Found, PhraseTree

MAX_PHRASES = 1000


class Lexicon:
    """Building one takes as long as many edits do, so keep it."""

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

    def find(self, terms: Sequence[str]) -> Found:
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


_quoted = reprlib.Repr(maxstring=80).repr

DEFAULT_LEXICON = Lexicon(
    tomllib.loads(files("feedback.domain.edits").joinpath("lexicon.toml").read_text("utf-8"))
)
