"""`code_behind`: which changes to a program alter the digests of a question, and which do not."""

import importlib
import py_compile
import sys
from pathlib import Path

import pytest

from feedback.client.langgraph.code import code_behind, syntax
from tests.agents import programs

KEY, ROTATED = "sk_live_" + "a" * 20, "sk_live_" + "b" * 20


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Imports a program as `shop`. A line `# file: NAME` starts another of its modules."""
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    folders, names = [], set()

    def forget():
        for name in names:
            sys.modules.pop(name, None)

    def run(text, edit=("", ""), *, within="app", source=True):
        folders.append(folder := tmp_path / str(len(folders)) / within)
        for part in f"shop\n{programs.HEADER}{text}".replace(*edit).split("# file: "):
            name, _, body = part.partition("\n")
            names.add(name.replace("/", ".").removesuffix(".__init__"))
            (file := folder / f"{name}.py").parent.mkdir(parents=True, exist_ok=True)
            file.write_text(body)
            if not source:
                py_compile.compile(file, file.with_suffix(".pyc"), doraise=True)
                file.unlink()
        forget()
        monkeypatch.syspath_prepend(folder)
        return importlib.import_module("shop")

    yield run
    forget()


def digests(shop):
    return code_behind(shop.graph, getattr(shop, "PATH", ["refund"]), getattr(shop, "TOOLS", None))


def differing(before, after):
    return {name for name in before | after if before.get(name) != after.get(name)}


def changed_by(load, text, old, new, **options):
    assert old in programs.HEADER + text
    before = digests(load(text, **options))
    assert before
    return differing(before, digests(load(text, (old, new), **options)))


@pytest.mark.parametrize("source", [True, False], ids=["source", "pyc"])
@pytest.mark.parametrize(
    ("program", "old", "new", "names"),
    [
        ("PLAIN", "LIMIT = 200", "LIMIT = 400", "LIMIT"),
        ("PLAIN", "total > LIMIT", "total >= LIMIT", "needs_review"),
        ("PLAIN", "margin=5", "margin=6", "needs_review"),
        ("PLAIN", "strict=True", "strict=False", "needs_review"),
        ("PLAIN", "if needs_review", "if not needs_review", "refund"),
        ("PLAIN", '"fr"', '"it"', "COUNTRIES"),
        ("PLAIN", '"4.20"', '"4.21"', "FEE"),
        ("PLAIN", "TOKEN_LIMIT = 9", "TOKEN_LIMIT = 10", "TOKEN_LIMIT"),
        ("PLAIN", "n > 1", "n > 2", "many"),
        ("PLAIN", "n < 1", "n < 0", ""),
        ("PLAIN", "Pay back.", "Pay the customer back.", ""),
        ("PLAIN", "# Large ones only.", "# Big\n\n\n    # ones.", ""),
        ("PLAIN", "LIMIT = 200", "\n\n\nLIMIT = 2 * 100", ""),
        ("PLAIN", "def refund(state):", "def refund(\n    state: dict,\n) -> None:", ""),
        ("PLAIN", '"Thanks"', '"Thank you"', ""),
        ("PLAIN", "UNUSED = 1", "UNUSED = 2", ""),
        ("PLAIN", "seen = []", "seen = [1]", ""),
        ("WRAPPED", "above(200)", "above(400)", "limit"),
        ("WRAPPED", "floor=10", "floor=20", "check"),
        ("WRAPPED", '"eu"', '"us"', "check"),
        ("WRAPPED", "state or", "state and", "audited.wrapper"),
        ("WRAPPED", "return 3", "return 4", "rate"),
        ("WRAPPED", "total * 2", "total * 3", "double"),
        ("CLASSES", "Shop(200)", "Shop(400)", "Shop.limit"),
        ("CLASSES", "> self.limit", "< self.limit", "Base.is_large"),
        ("CLASSES", "FLOOR = 5", "FLOOR = 6", "Shop.FLOOR"),
        ("CLASSES", "days: int = 30", "days: int = 60", "Terms.days"),
        ("CLASSES", "cap: int = 7", "cap: int = 8", "Settings.cap"),
        ("CLASSES", "return 0.5", "return 0.6", "Shop.share"),
        ("CLASSES", "GOLD = 1", "GOLD = 2", "Tier.GOLD"),
        ("CLASSES", "self.tries > 3", "self.tries > 4", "Context.is_tired"),
        ("CLASSES", '"Thanks"', '"Thank you"', ""),
        ("CLASSES", "unread: int = 1", "unread: int = 2", ""),
        ("MODULES", "LIMIT = 200", "LIMIT = 400", "LIMIT"),
        ("MODULES", "total > 3", "total > 4", "is_risky"),
        ("MODULES", "OTHER = 1", "OTHER = 2", ""),
        ("NESTED", "total > 200", "total > 400", "ask"),
        ("NESTED", '"before"', '"earlier"', "call_inner"),
        ("NESTED", '"Thanks"', '"Thank you"', ""),
        ("FUNCTIONAL", "total > 200", "total > 400", "review"),
        ("FUNCTIONAL", "total + 1", "total + 2", "flow"),
        ("FUNCTIONAL", '"Thanks"', '"Thank you"', ""),
        ("AGENT", "amount > 200", "amount > 400", "refund"),
        ("AGENT", '"pay": {', '"wire": {', "HumanInTheLoopMiddleware.interrupt_on is_large"),
        ("AGENT", '"reject"]', '"edit"]', "HumanInTheLoopMiddleware.interrupt_on"),
        ("AGENT", '["amount"] > 9', '["amount"] > 8', "is_large"),
        ("AGENT", "max_retries=1", "max_retries=5", "ToolRetryMiddleware.max_retries"),
        ("AGENT", '["root"]', '["admin"]', "Audit.users"),
        ("AGENT", "return handler(request)", "return None", "Audit.wrap_tool_call"),
        ("AGENT", '"greet": True', '"greet": False', ""),
        ("AGENT", '"Thanks"', '"Thank you"', ""),
    ],
)
def test_a_change_is_named_only_if_it_leads_to_the_question(load, program, old, new, names, source):
    found = changed_by(load, getattr(programs, program), old, new, source=source)

    assert found == set(names.split())


def test_the_names_are_the_authors_own_and_no_librarys(load):
    assert set(digests(load(programs.PLAIN))) == {
        *("refund", "needs_review", "many", "LIMIT", "COUNTRIES", "FEE", "TOKEN_LIMIT")
    }


def test_layout_and_annotations_are_not_syntax(load):
    old = 'total = state["total"]'
    new = "total: int = (\n        state['total']\n    )\n    pass"

    assert changed_by(load, programs.PLAIN, old, new) == set()


def test_a_batched_gate_has_the_middlewares_settings_and_no_tools(load):
    text = programs.AGENT.replace('"per_call"', '"batched"')
    text += '\nPATH, TOOLS = ["HumanInTheLoopMiddleware.after_model"], None'

    assert changed_by(load, text, '"greet": True', '"greet": False') == {
        "HumanInTheLoopMiddleware.interrupt_on"
    }
    assert changed_by(load, text, "amount > 200", "amount > 400") == set()


def test_with_no_tool_named_all_count(load):
    assert changed_by(load, programs.AGENT + "TOOLS = None", '"Thanks"', '"Hi"') == {"greet"}


@pytest.mark.parametrize(("program", "name"), [("NESTED", "ask"), ("FUNCTIONAL", "review")])
def test_a_path_that_stops_short_takes_in_the_steps_below_that_can_ask(load, program, name):
    text = getattr(programs, program) + "PATH = PATH[:1]"

    assert changed_by(load, text, "total > 200", "total > 400") == {name}
    assert changed_by(load, text, '"Thanks"', '"Thank you"') == set()


def test_a_subgraph_that_is_built_as_the_node_runs_is_covered(load):
    text = programs.NESTED.replace("inner.invoke", "graph_of(ask=ask).invoke")

    assert changed_by(load, text, "total > 200", "total > 400") == {"ask"}


def test_an_app_that_is_installed_like_a_library_is_still_the_users(load):
    found = changed_by(load, programs.PLAIN, "> LIMIT", "< LIMIT", within="site-packages")

    assert found == {"needs_review"}


@pytest.mark.parametrize("source", [True, False], ids=["source", "pyc"])
@pytest.mark.parametrize(
    ("outside", "inside", "old", "new"),
    [
        ('API_KEY = "hunter"', "use(API_KEY)", "hunter", "two"),
        ('API_KEYS = ("hunter",)', "use(API_KEYS)", "hunter", "two"),
        ('SECRET_KEY_BASE = b"hunter"', "use(SECRET_KEY_BASE)", "hunter", "two"),
        ("TOKEN = None", "use(TOKEN)", "TOKEN = None", 'TOKEN = "set"'),
        (f'STRIPE = "{KEY}"', "use(STRIPE)", KEY, ROTATED),
        ('MAPS = "9f8a7b6c5d4e3f2a1b0c9d8e"', "use(MAPS)", "9f8a", "1c2d"),
        ('DB = "postgresql://app:hunter@db/shop"', "use(DB)", "hunter", "two"),
        ('def use(password="hunter"): ...', "use()", "hunter", "two"),
        ('use = partial(lambda token: 1, token="hunter")', "use()", "hunter", "two"),
        ("", f'use("{KEY}")', KEY, ROTATED),
        ("", 'password = "hunter"', "hunter", "two"),
        ("", 'use(api_key="hunter")', "hunter", "two"),
        ("", 'use({"Authorization": "hunter", "a": state})', "hunter", "two"),
        ("", 'use(os.getenv("API_KEY", "hunter"))', "hunter", "two"),
    ],
)
def test_rotating_a_secret_changes_nothing(load, outside, inside, old, new, source):
    text = f"{outside}\ndef refund(state):\n    {inside}\ngraph = graph_of(refund=refund)"

    assert changed_by(load, text, old, new, source=source) == set()


@pytest.mark.parametrize("source", [True, False], ids=["source", "pyc"])
def test_running_the_graph_changes_nothing(load, source):
    shop = load(programs.STATEFUL, source=source)
    before = digests(shop)

    shop.graph.invoke({})

    assert shop.calls == shop.till.count == 1
    assert digests(shop) == before
    assert "Till.ring" in before


def test_a_variable_of_another_module_is_no_constant(load):
    text = programs.MODULES.replace("BOOT = 1", "BOOT = uuid.uuid4().int")

    assert set(digests(load(programs.MODULES))) - set(digests(load(text))) == {"BOOT"}


def test_code_is_followed_within_an_object_that_differs_between_processes(load):
    text = programs.CLASSES.replace("Settings()", "Settings(home=__file__)")

    assert changed_by(load, text, "cap: int = 7", "cap: int = 8") == {"Settings.cap"}


def test_a_constant_is_read_as_it_is_now(load):
    shop = load(programs.PLAIN)
    before = digests(shop)
    shop.LIMIT = 400

    assert differing(before, digests(shop)) == {"LIMIT"}


@pytest.mark.parametrize("read_before", [True, False])
def test_a_file_that_a_deploy_overwrote_does_not_speak_for_the_running_code(load, read_before):
    deployed = "\n\n" + programs.PLAIN.replace("> LIMIT", "< LIMIT").replace("= 200", "= 400")
    old, new = digests(load(programs.PLAIN)), digests(load(deployed))
    running = load(programs.PLAIN)
    if read_before:
        digests(running)
    Path(running.__file__).write_text(programs.HEADER + deployed)

    assert differing(digests(running), new) == {"needs_review", "LIMIT"}
    assert differing(digests(running), old) <= (set() if read_before else {"needs_review"})
    assert digests(importlib.reload(running)) == new


def test_a_file_that_is_half_written_is_no_source(load):
    running = load(programs.PLAIN)
    Path(running.__file__).write_text("def refund(")

    assert digests(running) == digests(load(programs.PLAIN, source=False))


def test_code_from_exec_has_digests():
    def run(text):
        exec(programs.HEADER + text, namespace := {"__name__": "__main__"})
        return code_behind(namespace["graph"], ["refund"])

    changed = programs.PLAIN.replace("> LIMIT", "< LIMIT")

    assert differing(run(programs.PLAIN), run("\n# Moved.\n" + changed)) == {"needs_review"}


def test_objects_that_resist_inspection_are_passed_over_and_not_woken(load):
    shop = load(programs.AWKWARD)

    assert {"refund", "LIMIT"} <= set(digests(shop))
    assert shop.woken == []
    assert code_behind(shop.graph, ["gone"]) == {}
    assert code_behind(shop.graph, ["refund", "gone"]) == digests(shop)


def test_asking_again_reads_and_compiles_nothing(load, monkeypatch):
    shop = load(programs.AGENT)
    first = digests(shop)
    monkeypatch.delattr(syntax, "_parse")
    monkeypatch.delattr(syntax, "_steps")

    assert digests(shop) == first
