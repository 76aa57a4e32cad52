"""Precision and recall of the edit labels: `python -m tests.benchmarks.labels [PAIRS.jsonl]`."""

import argparse
import json
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from feedback.domain.edits import LABELS, label_edit

PAIRS = Path(__file__).parents[1] / "domain" / "edit_pairs.jsonl"


class Score(NamedTuple):
    right: int
    given: int
    support: int

    @property
    def precision(self):
        return self.right / self.given if self.given else None

    @property
    def recall(self):
        return self.right / self.support if self.support else None


def read_pairs(path=PAIRS):
    pairs = []
    for number, line in enumerate(path.read_text("utf-8-sig").split("\n"), 1):
        if line.strip():
            try:
                pairs.append(_pair(line))
            except ValueError as error:
                raise ValueError(f"{path}, line {number}: {error}") from None
    return pairs


def _pair(line):
    pair = json.loads(line)
    if not isinstance(pair, dict) or not {"original", "corrected", "labels"} <= pair.keys():
        raise ValueError("expected an object with original, corrected and labels")
    if not isinstance(pair["labels"], list) or any(one not in LABELS for one in pair["labels"]):
        raise ValueError(f"unknown labels in {pair['labels']}")
    return pair


def scores(pairs):
    """By label, and under `overall` with every label of every pair counted once."""
    right, given, support = Counter(), Counter(), Counter()
    for pair in pairs:
        labels = set(label_edit(pair["original"], pair["corrected"]).labels)
        given.update(labels)
        support.update(set(pair["labels"]))
        right.update(labels.intersection(pair["labels"]))
    by_label = {label: Score(right[label], given[label], support[label]) for label in LABELS}
    return by_label | {"overall": Score(right.total(), given.total(), support.total())}


def table(by_label):
    rows = ["| Label | Precision | Recall | Support |", "|---|---|---|---|"]
    for label, score in by_label.items():
        name = f"`{label}`" if label in LABELS else "**Overall**"
        shares = ("-" if one is None else f"{one:.2f}" for one in (score.precision, score.recall))
        rows.append(f"| {name} | {' | '.join(shares)} | {score.support} |")
    return "\n".join(rows)


def print_mistakes(pairs):
    for pair in pairs:
        given = set(label_edit(pair["original"], pair["corrected"]).labels)
        if given != (expected := set(pair["labels"])):
            print(f"wrong {sorted(given - expected)}, missed {sorted(expected - given)}")
            print(f"  - {pair['original']!r}\n  + {pair['corrected']!r}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", nargs="?", type=Path, default=PAIRS)
    parser.add_argument("--mistakes", action="store_true", help="list the mislabelled pairs too")
    options = parser.parse_args()
    try:
        pairs = read_pairs(options.pairs)
    except (OSError, ValueError) as error:
        parser.error(str(error))
    if options.mistakes:
        print_mistakes(pairs)
    print(f"{len(pairs)} pairs\n\n{table(scores(pairs))}")


if __name__ == "__main__":
    main()
