"""The table of frameworks."""

import re
from argparse import ArgumentParser
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import pytest

from feedback.client import Misconfigured
from feedback.client.frameworks import FRAMEWORKS, Framework, Target, add_target_flags
from tests.support.processes import ROOT

EVENTS = []


@contextmanager
def load(found, *, name):
    yield name, found
    EVENTS.append("closed")


def test_a_new_row_gives_a_flag_that_loads_through_its_own_loader(monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())  # So that the loading leaves `sys.path` as it was.
    row, parser = Framework("Toy", "toy", "json", f"{__name__}.load"), ArgumentParser()
    add_target_flags(parser, [*FRAMEWORKS, row], "SPEC")

    graph, toy = parser.parse_args(["--graph=a=app:a", "--toy=b=pathlib:Path"]).targets

    assert graph.framework.name == "LangGraph"
    with toy.open() as opened:
        assert (opened, EVENTS) == (("b", Path), [])
    assert EVENTS == ["closed"]


def test_a_framework_that_is_not_installed_is_named():
    target = Target(Framework("Toy", "toy", "no_such_package", "no.such.load"), "a=app:a")

    with pytest.raises(Misconfigured, match="--toy needs Toy"), target.open():
        pass


@pytest.mark.parametrize("framework", FRAMEWORKS, ids=lambda each: each.name)
def test_each_row_names_a_loader_and_says_whether_the_desk_has_its_package(framework):
    *module, function = framework.loader.split(".")

    assert f"def {function}(" in ROOT.joinpath(*module).with_suffix(".py").read_text()
    assert (find_spec(framework.package) is not None) == framework.runs_in_worker


def test_only_internals_names_a_private_part_of_crewai():
    private = re.compile(r"""^from crewai.*[. ]_\w|\bflow\._|["']_[a-z]\w+["']""", re.MULTILINE)
    modules = (ROOT / "feedback/client/crewai").glob("*.py")

    assert [path.name for path in modules if private.search(path.read_text())] == ["internals.py"]
