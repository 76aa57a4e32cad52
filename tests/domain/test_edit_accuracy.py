from tests.benchmarks.labels import read_pairs, scores, table
from tests.docs.manual import page


def test_the_published_figures_are_the_measured_ones():
    measured = scores(read_pairs())
    assert table(measured) in page("reference/edit-labels.md").text
    assert measured["overall"].precision >= 0.9
    assert measured["overall"].recall >= 0.8
