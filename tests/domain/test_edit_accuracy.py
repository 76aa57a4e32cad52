from pathlib import Path

from tests.benchmarks.labels import read_pairs, scores, table


def test_the_published_figures_are_the_measured_ones():
    measured = scores(read_pairs())
    assert table(measured) in (Path(__file__).parents[2] / "docs/edit-labels.md").read_text()
    assert measured["overall"].precision >= 0.9
    assert measured["overall"].recall >= 0.8
