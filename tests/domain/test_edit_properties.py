import unicodedata

from hypothesis import given, settings
from hypothesis import strategies as st

from feedback.domain.edits import LABELS, holds_phrase, label_edit, removed_phrases

seeded = settings(max_examples=60, derandomize=True, deadline=None, database=None)

PIECES = [
    *("Hi Zoë,", "Dear Mr. Núñez,", "Best,\nRenée", "Cheers", "## Café", "- one\n- two"),
    *("Thanks for waiting!", "I'm so sorry.", "We're gonna fix it 🙂", "We shall inform you."),
    *("Please pay by 4 May.", "Could you maybe pay?", "You must pay immediately.", "No rush."),
    *("As we discussed, it's $40.", 'The "déjà vu" lamp is $45.', "See https://x.example/é."),
    *("The lamp ships from Leeds.", "The lamp ships from York, I think."),
]
pieces = st.tuples(st.sampled_from(PIECES), st.sampled_from([" ", "\n", "\n\n"])).map("".join)
emails = st.lists(pieces, max_size=7).map("".join)
texts = emails | st.text(max_size=30) | st.text("aA1 \n,.!-'#*:@/", max_size=30)
documents = st.recursive(
    st.none() | st.booleans() | st.integers(0, 3) | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("abc"), inner),
    max_leaves=4,
)
DISGUISES = [
    lambda text: text.replace("\n", "\r\n"),
    lambda text: text.replace("\n", " \t\n") + "  \n",
    lambda text: unicodedata.normalize("NFD", text),
    lambda text: text.replace("'", "’").replace('"', "”"),
]
disguises = st.lists(st.sampled_from(DISGUISES), min_size=1, unique=True)


def disguised(text, ways):
    for way in sorted(ways, key=DISGUISES.index, reverse=True):
        text = way(text)
    return text


def opposite(label):
    for one, other in ("add_", "remove_"), ("strengthen_", "soften_"):
        if label.startswith((one, other)):
            return label.replace(one, other) if one in label else label.replace(other, one)
    return label


@seeded
@given(emails, emails, disguises, disguises)
def test_line_ends_spaces_unicode_form_and_quotes_change_nothing(original, corrected, one, other):
    pair = disguised(original, one), disguised(corrected, other)
    assert label_edit(*pair) == label_edit(original, corrected)
    assert removed_phrases(*pair) == removed_phrases(original, corrected)


@seeded
@given(emails, disguises)
def test_the_same_text_has_no_label(text, ways):
    assert label_edit(text, disguised(text, ways)).labels == []
    assert removed_phrases(text, disguised(text, ways)) == []


@seeded
@given(texts, texts)
def test_swapping_the_texts_swaps_add_and_remove(original, corrected):
    # 0.7 and 1.5 are not each other's inverse, so a length label may face `other`.
    by_length = {"reduce_length", "increase_length", "other"}
    forwards = set(label_edit(original, corrected).labels) - by_length
    backwards = set(label_edit(corrected, original).labels) - by_length
    assert set(map(opposite, forwards)) == backwards


@seeded
@given(documents, documents)
def test_any_json_gets_known_labels_in_order_and_other_stands_alone(original, corrected):
    labels = label_edit(original, corrected).labels
    assert labels == [label for label in LABELS if label in labels]
    assert "other" not in labels or len(labels) == 1
    assert label_edit(original, original).labels == []


@seeded
@given(texts, texts)
def test_a_removed_phrase_was_there_and_is_gone(original, corrected):
    phrases = removed_phrases(original, corrected)
    assert len(set(phrases)) == len(phrases)
    for phrase in phrases:
        assert holds_phrase(original, phrase)
        assert not holds_phrase(corrected, phrase)
