"""In an edit written `a {b|c} d`, the editor replaced b by c."""

import re

import pytest

from feedback.domain.edits import LABELS, label_edit

LENGTHS = {"reduce_length", "increase_length"}
NEWS = "The parcel left our warehouse in Leeds and is now with the courier."


def sides(edit):
    return [re.sub(r"\{([^|}]*)\|([^}]*)\}", side, edit) for side in (r"\1", r"\2")]


def labels_of(original, corrected):
    return [label for label in label_edit(original, corrected).labels if label not in LENGTHS]


@pytest.mark.parametrize(
    ("kind", "edit"),
    [
        ("formality", "{yep, that's a known bug 👍|Yes, that is a known issue.}"),
        ("formality", "We {can't|cannot} rename it, but {you're|you are} free to rebook."),
        ("formality", "{Heads up, the|Please be advised that the} office {is shut|shall close}."),
        ("warmth", "{|Thanks so much for flagging this! }The typo is fixed."),
        ("warmth", "{|I'm sorry for the trouble. }The typo is fixed."),
        ("warmth", "{|That must be so frustrating. }The fee is waived."),
        ("warmth", "The refund went through.{| Have a lovely weekend!}"),
        ("deadline", "Please sign the contract{| by 4 May}."),
        ("deadline", "Please sign the contract{| no later than noon}."),
        ("deadline", "We'll refund the card{| within 5-7 business days}."),
        ("deadline", "I'll send the quote{| tomorrow}."),
        ("deadline", "Annual plans are cheaper.{| The offer ends Sunday.}"),
        ("call_to_action", "The dashboard is new.{| Book a demo to see it.}"),
        ("call_to_action", "The fix is deployed.{| Could you please confirm that it works?}"),
        ("call_to_action", "We cut no-shows.{| Are you free tomorrow?}"),
        ("call_to_action", "The card was declined.{| To keep your plan, update your details.}"),
        ("relationship_context", "{Here|As we discussed, here} is the proposal."),
        ("relationship_context", "Here are the slides{| from yesterday's meeting}."),
        ("relationship_context", "Delivery is free.{| You've shopped with us since 2016.}"),
    ],
)
def test_what_one_edit_adds_its_reverse_removes(kind, edit):
    original, corrected = sides(edit)
    assert labels_of(original, corrected) == [f"add_{kind}"]
    assert labels_of(corrected, original) == [f"remove_{kind}"]


@pytest.mark.parametrize(
    "edit",
    [
        "{I think we should probably|We will} roll back the release.",
        "{It would be great if you could pay|You need to pay} the invoice.",
        "{Could you send|Send} me the logs.",
        "The invoice is unpaid.{| If it stays so, we will suspend your account.}",
        "Send the deck.{ No rush.|}",
    ],
)
def test_tone(edit):
    original, corrected = sides(edit)
    assert labels_of(original, corrected) == ["strengthen_tone"]
    assert labels_of(corrected, original) == ["soften_tone"]


@pytest.mark.parametrize(
    ("label", "edit"),
    [
        ("change_greeting", "Hi {there|Marta},\n\nYour keys are ready."),
        ("change_greeting", "{|Good afternoon, Dr. Osei,\n\n}Your results are in."),
        ("change_greeting", "{Hello! |}Your order left."),
        ("change_greeting", "{Team|All},\n\nThe build is green."),
        ("change_greeting", "Subject: Keys\n\n{Hey|Dear} Sam,\nYour keys are ready."),
        ("change_closing", "The room is booked.\n\n{Best|Warm regards},\nJen"),
        ("change_closing", "The room is booked.{|\n\nThanks,\nJen}"),
        ("change_closing", "The room is booked.\n\n{Onwards|Upwards},\nJen\nAcme Ltd."),
        ("change_closing", "The room is booked.\n\n{Best|Cheers},\nJen\n\nP.S. It has a view."),
        ("change_closing", "The patch is live.{ - Dev|}"),
        ("change_structure", "The audit is finished.{ |\n\n}Two items need attention."),
        ("change_structure", "It has{ SSO and audit logs.|:\n- SSO\n- Audit logs}"),
        ("change_structure", "{|## Cause\n}A disk filled up."),
        ("change_structure", "{It is cheap.\n\n|}Setup is slow.{|\n\nIt is cheap.}"),
        ("change_structure", "{You have room 12 for $300.|Room: 12\nTotal: $300}"),
        ("change_number", "We refunded ${40.00|45.00} to your card."),
        ("change_number", "Your reference is RMA-{20931|20913}."),
        ("change_number", "Please pay by {4|11} May."),
        ("change_number", "{Three|Five} seats are left."),
        ("change_number", "We packed {2|3} lamps and {3|2} rugs."),
        ("change_link", "The guide is at https://docs.example.com/{1|2}/setup."),
        ("change_link", "Our address is {help|thanks}@acme.example."),
        ("change_link", "The terms are on our site{| (acme.com/terms)}."),
    ],
)
def test_a_change_is_the_same_both_ways(label, edit):
    original, corrected = sides(edit)
    assert labels_of(original, corrected) == labels_of(corrected, original) == [label]


@pytest.mark.parametrize(
    "edit",
    [
        pytest.param("Each order is packed{| by hand}.", id="by hand is no deadline"),
        pytest.param("It was left{| by the back door} on Monday.", id="nor is a place"),
        pytest.param("Searches are faster{| by 40% for most}.", id="nor is an amount"),
        pytest.param("Please pay by {Monday|Thursday}.", id="a moved deadline is not new"),
        pytest.param("Your {order|parcel} shipped.\n\nIt is blue.", id="a first line"),
        pytest.param("{Morning|Evening} deliveries are paused.", id="not a salutation"),
        pytest.param("It is blue.\n\nIt {ships|leaves} from Leeds.", id="a last line"),
        pytest.param("We close for {winter|Thanksgiving}.", id="thanks inside a word"),
        pytest.param("{Tall|High} shelves are back.", id="hi inside a word"),
        pytest.param("It is faster{| thanks to a cache}.", id="thanks to"),
        pytest.param("{The bill is|Please find the bill} attached.", id="please find"),
        pytest.param("It shipped.{ It weighs 3 kg.|}", id="a figure goes with its sentence"),
        pytest.param("It shipped. {It weighs 3 kg.|Vans hold 40 boxes.}", id="unrelated figures"),
        pytest.param("The fee is {$1,200.00|$1200}.", id="one figure in two forms"),
        pytest.param("It shipped.\n\n{|It is blue.\n\n}It is insured.", id="a new paragraph"),
        pytest.param("The parcel is{ |\n}with the courier.", id="a wrapped line"),
        pytest.param("The file is {report|summary}.pdf.", id="a file is no link"),
        pytest.param("{We have|We've} shipped it.", id="one contraction"),
    ],
)
def test_lookalikes_are_other(edit):
    original, corrected = sides(edit)
    assert set(labels_of(original, corrected)) <= {"other"}
    assert label_edit(original, corrected).labels


@pytest.mark.parametrize(
    ("length", "labels"),
    [(69, ["reduce_length"]), (70, ["other"]), (150, ["other"]), (151, ["increase_length"])],
)
def test_length_is_in_characters_and_its_bounds_are_outside(length, labels):
    summary = label_edit("x" * 100, "x" * length)
    assert (summary.labels, summary.length_ratio) == (labels, length / 100)


def test_words_are_counted():
    summary = label_edit("We're  on it.", "Done.\r\nIt works now.")
    assert (summary.original_words, summary.corrected_words, summary.changed_paths) == (3, 4, [])


def test_an_empty_original_has_no_ratio():
    assert label_edit(" \n", NEWS).length_ratio is None
    assert label_edit("", NEWS).labels == ["increase_length"]
    assert label_edit("", "").labels == []
    assert label_edit(NEWS, "").length_ratio == 0


def test_several_labels_come_in_order():
    summary = label_edit(
        "Hi Sam,\n\nI hope you are well. Your refund of $40 is on its way.\n\nBest,\nAna",
        "Dear Sam,\n\nYour refund of $45 is on its way. Please confirm by 4 May.\n\nBest,\nAna",
    )
    expected = ["remove_warmth", "add_deadline", "add_call_to_action", "change_greeting"]
    assert summary.labels == [*expected, "change_number"]
    assert summary.labels == sorted(summary.labels, key=LABELS.index)


def test_an_edit_deep_in_a_long_text_is_found():
    page = f"{NEWS}\n\n" * 5000
    edited = label_edit(f"{page}Please pay.\n\n{page}", f"{page}Please pay by Friday.\n\n{page}")
    assert edited.labels == ["add_deadline"]
    assert edited.original_words == 10_000 * len(NEWS.split()) + 2


@pytest.mark.parametrize("unit", ["a ", "\n", "a.", "by the ", "\u0301\u0316", "- 1\n", "@a."])
def test_a_mebibyte_of_one_thing_is_labelled(unit):
    filler = unit * (2**20 // len(unit.encode()))
    labels = label_edit(f"Hi Al,\n\n{filler}x", f"Dear Al,\n\n{filler}y").labels
    assert "change_greeting" in labels
