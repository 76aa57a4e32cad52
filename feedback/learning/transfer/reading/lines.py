"""A text's lines, numbered, of a bounded length, and able to be put back."""

from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TextIO

from feedback.learning.transfer.reading.rows import LONGEST_ROW


class Line(NamedTuple):
    number: int
    text: str
    #: It was too long, and this is only its start.
    is_cut: bool = False


class Lines(Iterator[Line]):
    def __init__(self, text: TextIO, *, longest: int = LONGEST_ROW) -> None:
        self._text, self._longest = text, longest
        self._number = 0
        self._put_back: deque[Line] = deque()

    def __next__(self) -> Line:
        if self._put_back:
            return self._put_back.popleft()
        start = rest = self._text.readline(self._longest)
        if not start:
            raise StopIteration
        while len(rest) == self._longest and not rest.endswith(("\n", "\r")):
            rest = self._text.readline(self._longest)
        self._number += 1
        is_cut = rest is not start
        return Line(self._number, start[:1000] if is_cut else start, is_cut)

    def put_back(self, lines: Sequence[Line]) -> None:
        self._put_back.extendleft(reversed(lines))
