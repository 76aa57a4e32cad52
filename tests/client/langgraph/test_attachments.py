"""Files on their way from a paused graph, and what they mean when it resumes."""

import pytest
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, interrupt

from feedback.client import Invalid
from feedback.client.langgraph import HumanInTheLoopBridge, ask_approval, supervise
from feedback.client.wire import limits
from tests.agents.common import on_thread
from tests.agents.graphs import asks, chain, fanned_out
from tests.support.files import PDF, PNG, encoded, picture


def sending(files, sent):
    def send(state):
        if ask_approval("send", {"to": "kim"}, attachments=files):
            sent.append("kim")

    return chain(send=send)


def image(content, **fields):
    return {"type": "image", "base64": encoded(content), "mime_type": "image/png", **fields}


def chat(*messages, **options):
    builder = StateGraph(MessagesState).add_node("ask", lambda _: interrupt("Refund?") and None)
    graph = builder.add_edge(START, "ask").compile(checkpointer=InMemorySaver())
    agent = supervise(graph, name="g", **options)
    agent.invoke({"messages": list(messages)}, on_thread("t"))
    return agent


@pytest.fixture
def contract(tmp_path):
    (tmp_path / "contract.pdf").write_bytes(PDF)
    return tmp_path / "contract.pdf"


def test_an_approval_shows_its_files_and_keeps_them_out_of_the_prompt(desk, start, contract):
    sent = []
    start(supervise(sending([contract], sent), name="g"))

    (request,) = desk.pending()
    assert [(f.name, desk.read(f)) for f in request.attachments] == [("contract.pdf", PDF)]
    assert "attachments" not in request.prompt
    assert (desk.approve().delivery.state, sent) == ("delivered", ["kim"])


def test_the_files_in_a_pause_are_a_stored_format():
    files = [("a.txt", "hi"), ("b.txt", b"hi", "text/csv"), "https://shop.example/c"]
    (pause,) = sending(files, []).invoke({}, on_thread("t"))["__interrupt__"]
    assert pause.value["attachments"] == [
        {"name": "a.txt", "data": "aGk="},
        {
            "name": "b.txt",
            "media_type": "text/csv",
            "sha256": "8f434346648f6b96df89dda901c5176b10a6d83961dd3c1ac88b59b2dc327aa4",
        },
        {"url": "https://shop.example/c"},
    ]


def test_a_file_that_changed_since_it_was_shown_is_asked_about_again(desk, contract):
    sent = []
    supervise(sending([contract], sent), name="g").invoke({}, on_thread("t"))
    contract.write_bytes(other := picture("red", "PDF"))

    delivery = desk.approve().delivery

    assert (delivery.state, sent) == ("changed", [])
    assert "attachments.0.data" in delivery.cause
    assert desk.read(*desk.pending()[0].attachments) == other
    assert (desk.approve().delivery.state, sent) == ("delivered", ["kim"])


def test_a_file_that_is_gone_at_the_resume_runs_nothing_until_it_is_back(desk, contract):
    sent = []
    supervise(sending([contract], sent), name="g").invoke({}, on_thread("t"))
    contract.unlink()

    request = desk.approve()

    assert (request.delivery.is_flagged, sent) == (True, [])
    assert "contract.pdf' cannot be read" in request.delivery.cause
    contract.write_bytes(PDF)
    assert (desk.retry(request).delivery.state, sent) == ("delivered", ["kim"])


def test_a_wrong_path_is_refused_where_it_was_written(desk):
    with pytest.raises(Invalid, match="cannot be read"):
        supervise(sending(["no/such.pdf"], []), name="g").invoke({}, on_thread("t"))
    assert desk.requests == []


def test_a_file_past_the_limit_stays_out_of_the_checkpoint(desk, contract, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ATTACHMENT_BYTES", 100)
    sent = []
    paused = supervise(sending([contract], sent), name="g").invoke({}, on_thread("t"))

    placeholder = {"name": "contract.pdf", "left_out": "too_large", "size": len(PDF)}
    assert paused["__interrupt__"][0].value["attachments"] == [placeholder]
    assert (desk.approve().attachments[0].left_out, sent) == ("too_large", ["kim"])


def test_a_pause_cannot_name_a_file_on_the_disk_of_whoever_reads_it(desk, contract):
    forged = {"type": "desk_approval", "action": "a", "args": {}, "attachments": [str(contract)]}
    with pytest.raises(Invalid, match=r"attachments\.0: must be an object"):
        supervise(chain(ask=asks(forged)), name="g").invoke({}, on_thread("t"))


def test_a_pause_that_is_reported_later_has_the_files_as_they_were(desk, contract):
    graph = sending([contract], [])
    graph.invoke({}, on_thread("t"))
    contract.unlink()
    agent = supervise(graph, name="g")

    (request,) = agent.reconcile("t")

    assert desk.read(*request.attachments) == PDF
    assert agent.reconcile("t") == [request]


def test_a_program_may_file_the_interrupts_value_itself(desk, contract):
    sent = []
    graph = sending([contract], sent)
    (pause,) = graph.invoke({}, on_thread("t"))["__interrupt__"]
    request = desk.manager.ask("Send?", pause.value, attachments=[PNG], timeout=0)

    assert [desk.read(each) for each in request.attachments] == [PDF, PNG]
    graph.invoke(Command(resume=desk.approve().answer), on_thread("t"))
    assert sent == ["kim"]

    target = {"type": "thread", "id": "t"}
    HumanInTheLoopBridge(desk.manager).request(target=target, interrupt=pause, attachments=[PNG])
    assert [desk.read(each) for each in desk.pending()[0].attachments] == [PDF, PNG]


def test_describe_adds_files_and_one_that_is_gone_is_named(desk, contract):
    described = {"attachments": [("a.png", PNG), contract.with_name("gone.png")]}
    agent = supervise(sending([contract], []), name="g", describe=lambda *_: described)
    agent.invoke({}, on_thread("t"))

    found = [(each.name, each.left_out) for each in desk.pending()[0].attachments]
    assert found == [("contract.pdf", None), ("a.png", None), ("gone.png", "unreadable")]


def test_the_next_question_of_a_resumed_run_has_its_files(desk):
    graph = chain(one=asks("First?"), two=lambda _: ask_approval("b", attachments=PNG) and None)
    supervise(graph, name="g").invoke({}, on_thread("t"))
    desk.approve()
    assert desk.read(*desk.pending()[0].attachments) == PNG


def test_the_files_in_the_last_messages_come_along_latest_first(desk):
    old, scan = picture("red"), picture("blue")
    invoice = {"type": "file", "base64": encoded(PDF), "extras": {"filename": "invoice.pdf"}}
    chat(
        HumanMessage([image(old)]),
        HumanMessage([{"type": "text", "text": "It is dented."}, image(PNG), invoice]),
        SystemMessage([image(old)]),
        AIMessage([{"type": "image", "url": "https://shop.example/stove.jpg"}]),
        ToolMessage([image(scan), image(scan), image(b"", base64="%")], tool_call_id="1"),
        last_messages=3,
    )

    files = desk.pending()[0].attachments
    assert [(f.name, f.role, f.left_out or desk.read(f)) for f in files] == [
        ("image", "tool", scan),
        ("image", "tool", "unreadable"),
        ("image", "assistant", "not_fetched"),
        ("image", "user", PNG),
        ("invoice.pdf", "user", PDF),
    ]


@pytest.mark.parametrize(
    "options", [{"last_messages": 0}, {"describe": lambda *_: {"messages": []}}]
)
def test_no_file_comes_from_messages_that_are_not_sent(desk, options):
    chat(HumanMessage([image(PNG)]), **options)
    assert desk.pending()[0].attachments == []


def test_a_file_that_comes_while_the_thread_waits_is_named_and_changes_no_question(desk):
    agent = chat(HumanMessage("It is dented."))
    (before,) = desk.pending()

    agent.invoke({"messages": [HumanMessage([image(PNG, name="dent.png")])]}, on_thread("t"))

    assert [each.files for each in desk.held_messages()] == [["dent.png"]]
    assert [each.digest for each in desk.pending()] == [before.digest]


def test_a_file_that_parallel_pauses_share_counts_once(desk, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ATTACHMENT_TOTAL_BYTES", len(PDF))
    graph = fanned_out(3, lambda state: ask_approval("pay", state, attachments=PDF) and None)
    supervise(graph, name="g").invoke({}, on_thread("t"))
    assert [desk.read(*each.attachments) for each in desk.pending()] == [PDF] * 3
