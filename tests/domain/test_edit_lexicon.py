import re
from pathlib import Path

import pytest

from feedback.domain.edits import DEFAULT_LEXICON, label_edit

NEWS = "The parcel left our warehouse in Leeds and is now with the courier, who has the address."


def is_thanks(sentence, lexicon):
    return "add_warmth" in label_edit(NEWS, f"{sentence} {NEWS}", lexicon).labels


def test_a_list_is_replaced_and_the_rest_stay():
    lexicon = DEFAULT_LEXICON.replacing({"thanks": ["Vielen Dank"]})
    assert is_thanks("Vielen Dank.", lexicon)
    assert is_thanks("Sorry.", lexicon)
    assert not is_thanks("Thank you.", lexicon)
    assert is_thanks("Thank you.", DEFAULT_LEXICON)
    assert not is_thanks("Vielen Dank.", DEFAULT_LEXICON)


@pytest.mark.parametrize(
    ("phrases", "found", "not_found"),
    [
        (["big|huge kudos"], "Huge kudos.", "Kudos."),
        (["big [fat] kudos"], "Big kudos.", "Big thin kudos."),
        (["kudos * you"], "Kudos to you.", "Kudos, you."),
        (["# kudos"], "1,000 kudos.", "Many kudos."),
        (["^ kudos ^"], "Well, kudos.", "Kudos matter."),
        (["kudos", "!no kudos"], "Kudos.", "No kudos."),
        (["we’re over-joyed!"], "We are over joyed.", "We were overjoyed."),
    ],
)
def test_notation(phrases, found, not_found):
    lexicon = DEFAULT_LEXICON.replacing({"thanks": phrases})
    assert is_thanks(found, lexicon)
    assert not is_thanks(not_found, lexicon)


@pytest.mark.parametrize(
    ("lists", "message"),
    [
        ({"thnks": []}, "Unknown phrase list 'thnks'. The lists are: apologies, "),
        ({"thanks": "merci"}, "thanks: expected a list"),
        ({"thanks": ["a"] * 1001}, "thanks: a list holds at most 1000"),
        ({"thanks": [4]}, "thanks: the phrase 4 is not text"),
        ({"thanks": [" "]}, "' ' needs a word"),
        ({"thanks": ["[ta]"]}, "'[ta]' needs a word"),
        ({"thanks": ["* ta"]}, "'* ta' starts with *"),
        ({"thanks": ["ta|"]}, "'ta|' needs one word"),
        ({"thanks": ["ta [so much]"]}, "has brackets"),
        ({"thanks": ["ta " * 13]}, "more than 12 words"),
        ({"thanks": ["ta" + " [a]" * 5]}, "more than 4 optional"),
        ({"thanks": ["a" * 1001]}, "longer than 1000"),
    ],
)
def test_a_bad_list_is_refused_with_its_cause(lists, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        DEFAULT_LEXICON.replacing(lists)


def test_the_manual_names_every_list():
    manual = (Path(__file__).parents[2] / "docs/reference/edit-labels.md").read_text()
    assert [name for name in DEFAULT_LEXICON.lists if f"`{name}`" not in manual] == []
