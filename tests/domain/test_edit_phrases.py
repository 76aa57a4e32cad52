import pytest

from feedback.domain.edits import holds_phrase, removed_phrases


@pytest.mark.parametrize(
    ("original", "corrected"),
    [
        ("We're grateful for your order. It ships soon.", "It ships soon."),
        ("Hi Al,\r\n\r\nWE’RE GRATEFUL FOR YOUR ORDER!\r\nIt is blue.", "Dear Al,\nIt is blue."),
        ("We're grateful for your order. Your order is $4.", "Your order is $5."),
        ("We're grateful for your order, and it ships soon.", "It ships soon."),
        ("We're grateful for your order, and we will ship it soon.", "We'll ship it soon."),
        ("We're grateful for your order. It is blue.", "Good news. It is blue."),
        ("We're grateful for your order. Done. We're grateful for your order.", "Done."),
        ("It is blue.\n\nWe're grateful for your order,\nAna", "It is blue.\n\nBest,\nAna"),
    ],
)
def test_one_sentence_gives_one_phrase_whatever_happens_around_it(original, corrected):
    assert removed_phrases(original, corrected) == ["we're grateful for your order"]


@pytest.mark.parametrize(
    ("original", "corrected", "phrases"),
    [
        ("I just wanted to say that it shipped.", "It shipped.", ["i just wanted to say"]),
        ("Unfortunately, the lamp is sold out.", "The lamp is sold out.", ["unfortunately"]),
        ("Let us delve into the data.", "Let us look into the data.", ["delve"]),
        ("Rest easy. It shipped. Stay tuned.", "It shipped.", ["rest easy", "stay tuned"]),
        ("Done. Rate us at https://x.example/1", "Done.", ["rate us at"]),
        ("It is blue. It shipped.", "It shipped. It is blue.", []),
        ("Sadly, it broke in transit.", "It broke in transit, sadly.", []),
        ("We refunded $40 on Monday.", "We refunded $45 on Friday.", []),
        ("It is the very last lamp.", "It is the last lamp.", []),
        ("Hi Sam,\n\nIt shipped.\n\nBest,\nAna", "It shipped.", []),
        ("It shipped.", "It shipped. Enjoy!", []),
        ({"status": "cancelled"}, {"status": "open"}, []),
    ],
)
def test_removed_phrases(original, corrected, phrases):
    assert removed_phrases(original, corrected) == phrases


@pytest.mark.parametrize(
    ("removed", "phrases"),
    [
        ("Visit https://acme.com/a?b=1 for details.", ["visit [link] for details"]),
        ("Write to help@acme.com if it is late.", ["write to [link] if it is late"]),
        ("See [our guide](https://acme.com/a) for tips.", ["see our guide [link] for tips"]),
        ("Thanks for choosing Acme Inc. for this.", ["thanks for choosing acme inc for this"]),
        ("Acme Co. Ltd. values your custom.", ["acme co ltd values your custom"]),
        ("Acme Inc. Customer Care thanks you.", ["acme inc customer care thanks you"]),
        ("Ask Prof. Lee or Jo F. Kerr.", ["ask prof lee or jo f kerr"]),
        ("Quote ticket No. 12 when calling.", ["quote ticket no 12 when calling"]),
        (
            "This offer is from Acme Inc. We love you.",
            ["this offer is from acme inc", "we love you"],
        ),
        ("This offer is from Acme Inc.", ["this offer is from acme inc"]),
    ],
)
def test_a_removed_sentence_is_one_phrase(removed, phrases):
    assert removed_phrases(f"{removed} It ships on Monday.", "It ships on Monday.") == phrases


def test_a_sentence_whose_link_changed_was_not_removed():
    assert removed_phrases(*(f"Visit https://acme.com/{page} for details." for page in "ab")) == []


def test_a_wholesale_cut_gives_few_phrases():
    sentences = [f"Topic {chr(97 + number) * 3} matters." for number in range(26)]
    assert len(removed_phrases(" ".join(sentences), "No.")) == 10


@pytest.mark.parametrize(
    ("text", "phrase", "holds"),
    [
        ("Well, DON’T\r\nhesitate!", "don't hesitate", True),
        ("Un cafe\u0301 noir", "Café", True),
        ("We delved in.", "delve", False),
        ("Rest, then be assured.", "rest assured", False),
        ("Anything", "...", False),
    ],
)
def test_a_phrase_is_held_as_whole_words(text, phrase, holds):
    assert holds_phrase(text, phrase) is holds
