from hypothesis import given, settings
from hypothesis import strategies as st

from feedback.client.documents import compact
from feedback.client.masks import mask_credentials
from feedback.client.wire.provenance import MAX_MESSAGE_BYTES, Message
from feedback.client.xai.redaction import capped, trimmed_messages

_long_text = st.builds(str.__mul__, st.text(max_size=3), st.integers(0, 3000))
_documents = st.recursive(
    st.none() | st.integers() | _long_text,
    lambda inner: (
        st.builds(list.__mul__, st.lists(inner, max_size=2), st.integers(0, 12))
        | st.dictionaries(_long_text, inner, max_size=3)
    ),
    max_leaves=4,
)


@settings(max_examples=30)
@given(_documents, st.integers(10, 40_000))
def test_a_document_fits_its_cap_and_is_cut_only_if_it_must_be(document, most):
    cut = capped(document, most)
    assert len(compact(cut).encode()) <= most
    assert (cut == document) == (len(compact(document).encode()) <= most)


def test_a_cut_message_keeps_each_of_its_calls():
    calls = [{"name": f"tool{n}", "args": {"page": "x" * 9000}} for n in range(8)]
    said = {"role": "assistant", "text": "y" * 90_000, "tool_calls": calls}
    (cut,) = trimmed_messages([said], mask_credentials, beside=None)
    assert [call.name for call in Message.from_input(cut).tool_calls] == [c["name"] for c in calls]
    assert cut["text"].endswith("y…")
    assert len(compact(cut).encode()) <= MAX_MESSAGE_BYTES
