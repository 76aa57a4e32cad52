"""What `attachments` takes, on a real desk and on `FakeDesk` alike."""

import asyncio
import io
from base64 import urlsafe_b64encode

import pytest
from hypothesis import given
from hypothesis import strategies as st

from feedback.client import Conflict, Invalid
from feedback.client.attachments.budget import contents_of, within_limits
from feedback.client.attachments.sources import draft_of_block, drafts_of, file_blocks_in
from feedback.client.manager import async_side
from feedback.client.wire import limits
from feedback.client.wire.attachments import AttachmentDraft
from tests.support.files import PDF, PNG, encoded, sha256

B64, URL = encoded(PNG), "https://shop.example/a.png"
DATA_URL = f"data:image/png;base64,{B64}"
WITH_CONTENT = {
    "LangChain": {"type": "image", "base64": B64, "mime_type": "image/png"},
    "LangChain 0.3": {"type": "file", "source_type": "base64", "data": B64, "mime_type": "a/b"},
    "LangChain.js and MCP": {"type": "image", "data": B64, "mimeType": "image/png"},
    "MCP resource": {"type": "resource", "resource": {"uri": "file:///a.png", "blob": B64}},
    "OpenAI image": {"type": "image_url", "image_url": {"url": DATA_URL, "detail": "low"}},
    "OpenAI bare image": {"type": "image_url", "image_url": DATA_URL},
    "OpenAI file": {"type": "file", "file": {"filename": "a.png", "file_data": DATA_URL}},
    "OpenAI bare file": {"type": "file", "file": {"file_data": B64}},
    "OpenAI audio": {"type": "input_audio", "input_audio": {"data": B64, "format": "wav"}},
    "Responses image": {"type": "input_image", "image_url": DATA_URL},
    "Responses file": {"type": "input_file", "filename": "a.png", "file_data": DATA_URL},
    "Responses drawing": {"type": "image_generation_call", "id": "ig_1", "result": B64},
    "Anthropic": {"type": "document", "source": {"type": "base64", "data": B64}},
    "Anthropic result": {
        "type": "tool_result",
        "content": [{"type": "image", "source": {"type": "base64", "data": B64}}],
    },
    "Bedrock": {"image": {"format": "png", "source": {"bytes": PNG}}},
    "Bedrock result": {"toolResult": {"content": [{"document": {"source": {"bytes": PNG}}}]}},
    "Gemini": {"inline_data": {"mime_type": "image/png", "data": urlsafe_b64encode(PNG).decode()}},
    "Gemini in LangChain": {"type": "media", "mime_type": "image/png", "data": PNG},
}
WITH_TEXT = [
    {"type": "text-plain", "text": "Terms", "mime_type": "text/plain"},
    {"type": "file", "source_type": "text", "text": "Terms"},
    {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": "Terms"}},
    {"type": "document", "source": {"type": "content", "content": [{"text": "Terms"}]}},
    {"type": "resource", "resource": {"uri": "file:///terms", "text": "Terms"}},
]
ELSEWHERE = [
    {"type": "image", "url": URL, "id": "lc_1"},
    {"type": "image", "source_type": "id", "id": URL},
    {"type": "image_url", "image_url": {"url": URL}},
    {"type": "file", "file": {"file_id": URL}},
    {"type": "input_file", "file_url": URL},
    {"type": "image", "source": {"type": "url", "url": URL}},
    {"video": {"format": "mp4", "source": {"s3Location": {"uri": URL}}}},
    {"fileData": {"mimeType": "image/png", "fileUri": URL}},
    {"type": "resource_link", "uri": URL},
]


def read(block):
    (found,) = file_blocks_in(["Look", {"type": "text", "text": "at this"}, block])
    return draft_of_block(found)


def ask(desk, attachments, **fields):
    return desk.manager.ask("Pay?", "Pay?", attachments=attachments, timeout=0, **fields)


@pytest.fixture
def small_limits(monkeypatch):
    monkeypatch.setattr(limits, "MAX_ATTACHMENT_BYTES", 100)
    monkeypatch.setattr(limits, "MAX_ATTACHMENT_TOTAL_BYTES", 250)


@pytest.mark.parametrize("shape", WITH_CONTENT)
def test_each_providers_block_gives_its_content(shape):
    assert read(WITH_CONTENT[shape]).content == PNG


def test_blocks_with_text_or_only_an_address():
    assert {read(block).content for block in WITH_TEXT} == {b"Terms"}
    assert {(read(block).url, read(block).content) for block in ELSEWHERE} == {(URL, None)}


def test_a_block_never_opens_a_path(tmp_path):
    (path := tmp_path / "private.txt").write_text("private")
    for address in (str(path), path.as_uri()):
        assert read({"type": "image_url", "image_url": address}).content is None


_KEYS = st.sampled_from(["type", "source", "file", "data", "url", "name", "mime_type", "content"])
_LEAVES = st.sampled_from(["image", "text", "content", "data:", "data:;base64,%", "\0", "\ud800"])
_JUNK = st.recursive(
    _LEAVES | st.none() | st.integers() | st.binary(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_KEYS, inner, max_size=4),
)


@given(st.dictionaries(_KEYS, _JUNK))
def test_a_damaged_block_is_a_placeholder_and_no_error(fields):
    draft = read(fields | {"type": "image"})
    assert AttachmentDraft.from_input(draft.as_input()).content == draft.content


def test_everything_that_a_program_holds_can_be_attached(desk, tmp_path):
    (path := tmp_path / "photo.png").write_bytes(PNG)
    (half_read := io.BytesIO(PDF)).read(9)
    with path.open("rb") as opened:
        files = [path, str(path), opened, PNG, half_read, ("note.txt", "Grüße"), ("b.png", path)]
        files += [["rows", bytearray(b"a,b"), "text/csv"], DATA_URL, WITH_CONTENT["OpenAI file"]]
        *kept, named = ask(desk, [*files, {"name": "c.md", "text": "# C"}, URL]).attachments

    assert [(each.name, each.media_type, each.shown_as, desk.read(each)) for each in kept] == [
        *[("photo.png", "image/png", "image", PNG)] * 3,
        ("file", "image/png", "image", PNG),
        ("file", "application/pdf", "pdf", PDF),
        ("note.txt", "text/plain", "text", "Grüße".encode()),
        ("b.png", "image/png", "image", PNG),
        ("rows", "text/csv", "text", b"a,b"),
        ("file", "image/png", "image", PNG),
        ("a.png", "image/png", "image", PNG),
        ("c.md", "text/markdown", "text", b"# C"),
    ]
    assert (kept[0].sha256, kept[0].size, half_read.tell()) == (sha256(PNG), len(PNG), 9)
    assert (named.name, named.left_out, named.url) == ("a.png", "not_fetched", URL)


def test_one_file_needs_no_list_and_several_may_be_any_collection(tmp_path):
    paths = [tmp_path / name for name in "ab"]
    for path in paths:
        path.write_bytes(PNG)
    for one in (paths[0], str(paths[0]), PNG, io.BytesIO(PNG), ("a", PNG), {"data": B64}):
        assert [each.content for each in drafts_of(one)] == [PNG]
    for two in (tuple(map(str, paths)), set(paths), iter(paths)):
        assert [each.name for each in drafts_of(two)] == ["a", "b"]


def test_the_async_manager_attaches_too(desk):
    asking = async_side(desk.manager).ask("Pay?", "Pay?", attachments=[PNG], timeout=0)
    assert desk.read(*asyncio.run(asking).attachments) == PNG


@pytest.mark.parametrize(
    ("file", "said"),
    [
        ("no/such.png", "attachments.1: 'no/such.png' cannot be read: No such file"),
        (".", "cannot be read: Is a directory"),
        (42, "attachments.1: must be a path, a URL, bytes"),
        ({"name": "a.txt", "data": "Some text."}, "attachments.1.data: must be base64"),
        ({"name": "a.txt"}, "give one of `data`"),
        ({"sha256": "0" * 64}, "attachments.1.sha256: is of no file in this call"),
    ],
)
def test_a_mistake_is_named_and_files_nothing(desk, file, said):
    with pytest.raises(Invalid) as refusal:
        ask(desk, [PNG, file])
    assert said in refusal.value.detail
    assert desk.requests == []


def test_a_repeat_finds_its_request_only_with_the_same_files(desk):
    first = ask(desk, [("a.png", PNG)], idempotency_key="k")
    assert ask(desk, [("a.png", io.BytesIO(PNG))], idempotency_key="k").id == first.id
    for others in ([("a.png", PDF)], []):
        with pytest.raises(Conflict):
            ask(desk, others, idempotency_key="k")


def test_text_names_and_addresses_are_masked(desk):
    key = "sk-" + "a1B2" * 8
    request = ask(desk, [(f"{key}.log", f"Called with {key}."), f"{URL}?api_key={key}"])

    log = request.attachments[0]
    assert (desk.read(log), log.is_masked) == (b"Called with [masked].", True)
    assert log.sha256 == sha256(b"Called with [masked].")
    assert key not in request.model_dump_json()


def test_what_is_past_a_limit_is_named_and_the_request_is_filed(desk, small_limits):
    sizes = {"a": 100, "b": 101, "c": 100, "d": 51, "e": 50}
    request = ask(desk, [(name, name * size) for name, size in sizes.items()])

    left_out = {each.name: (each.left_out, each.size) for each in request.attachments}
    assert left_out == {
        "a": (None, 100),
        "b": ("too_large", 101),
        "c": (None, 100),
        "d": ("no_room", 51),
        "e": (None, 50),
    }


def test_twenty_files_are_kept_and_the_rest_are_named_or_counted(desk):
    attachments = ask(desk, [(f"{n}.txt", str(n)) for n in range(130)]).attachments
    assert [each.left_out for each in attachments] == [None] * 20 + ["too_many"] * 80
    assert [each.name for each in attachments[-2:]] == ["98.txt", "31 more files"]


def test_a_huge_file_is_not_read(tmp_path):
    with (tmp_path / "video.mov").open("wb") as file:
        file.truncate(2**40)
    (draft,) = drafts_of(tmp_path / "video.mov")
    assert (draft.left_out, draft.size) == ("too_large", 2**40)


@given(st.lists(st.lists(st.integers(0, 120), max_size=24), max_size=4), st.integers(0, 300))
def test_a_call_keeps_to_its_room_names_every_file_and_is_left_alone_by_the_desk(sizes, room):
    lists = [[AttachmentDraft(name=str(n), data=b"x" * n) for n in each] for each in sizes]

    fitted = within_limits(lists, room)

    assert [[int(each.name) for each in drafts] for drafts in fitted] == sizes
    assert sum(len(each.content or b"") for drafts in fitted for each in drafts) <= room
    for drafts in fitted:
        kept = [each for each in drafts if not each.left_out]
        assert len(kept) <= 20
        assert all(contents_of(fitted)[f.content_hash] == b"x" * int(f.name) for f in kept)
    assert within_limits(fitted) == fitted
