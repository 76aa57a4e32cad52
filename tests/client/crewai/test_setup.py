"""The example, mistakes in the set-up, and what we rely on CrewAI to do."""

import re
from xmlrpc.client import Fault

import pytest

from tests.client.crewai.crew import INSIDE
from tests.support.processes import ROOT

EXAMPLE = ROOT / "docs/examples/crewai_newsletter.py"


def test_the_example_sends_the_edited_newsletter(crew):
    runner = crew.spawn("-m", "feedback.client.runner", f"--flow=newsletter={EXAMPLE}:Newsletter")
    agent = crew.spawn(EXAMPLE)
    assert agent.wait() == 0
    (request,) = crew.desk.agent.pending(re.search(r"Flow (\S+) is waiting", agent.output)[1])

    delivery = crew.answer(request, "edit", value={"draft": "This week: nothing."})

    assert delivery["result"] == "Sent: This week: nothing."
    assert runner.stop() == 0


def test_a_fake_desk_resumes_a_flow_in_its_own_process(crew):
    script = crew.spawn(INSIDE / "with_fake_desk.py")

    assert script.wait() == 0
    assert "Result: published" in script.output


def test_the_client_comes_from_its_wheel_and_brings_nothing_heavy(crew):
    crew.pause("Editable")

    imports = crew.agent.imports()

    assert imports["client"].startswith(str(ROOT / ".venv-crewai"))
    assert not {"django", "langgraph", "langchain_core", "jsonschema"} & set(imports["modules"])


@pytest.mark.parametrize(
    ("name", "cause"),
    [("Misnamed", "without 'ok'. Add it to `emit`"), ("Described", "`describe` raised KeyError")],
)
def test_a_question_that_cannot_be_asked_as_meant_fails_the_flow(crew, name, cause):
    flow = crew.flow(name)

    with pytest.raises(Fault) as raised:
        flow.kickoff()

    assert cause in raised.value.faultString
    assert crew.desk.agent.requests(thread_id=flow.id) == []


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"name": ""}, "must not be empty"),
        ({"name": "a", "wait": True}, "number of seconds"),
        ({"name": "a", "accepts_versions": "1"}, "takes a list"),
    ],
)
def test_bad_options_are_refused(crew, options, cause):
    with pytest.raises(Fault, match=cause):
        crew.agent.make_provider(options)


@pytest.mark.parametrize(
    ("attribute", "cause"),
    [
        ("Article", "Use the same name in both places"),
        ("Waiting", "pauses with a DeskProvider"),
        ("YES_OR_NO", "must be a Flow class"),
        ("one_question", "cannot be called without arguments"),
    ],
)
def test_the_runner_says_what_is_wrong_with_a_flow(crew, attribute, cause):
    with pytest.raises(Fault, match=cause):
        crew.agent.load(attribute, "essay")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [(["--flow=a=app:A"], "needs CrewAI"), (["--flow=a=app:A", "--graph=a=app:a"], "named twice")],
)
def test_the_runner_says_what_is_wrong_with_its_command_line(crew, flags, cause):
    result = crew.desk.run("-m", "feedback.client.runner", *flags)

    assert result.returncode == 1
    assert cause in result.stderr


def test_crewai_by_itself_takes_empty_feedback_for_the_first_outcome(crew):
    flow, _ = crew.pause("Article")

    assert flow.resume_without_the_desk("") == "published"


def test_crewai_does_not_join_branches_across_a_pause(crew):
    flow, request = crew.pause("Join")

    assert crew.answer(request, "respond", value="Fine")["run"] == "finished"
    assert flow.steps == []
