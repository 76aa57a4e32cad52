"""A digest of a running function that ignores its layout, its comments and the Python version.

Bytecode differs between versions, so the syntax is read from the source file. A deploy may have
overwritten that file, so it is used only if it compiles to the running code. Otherwise the bytecode
is used, which can make equal code look changed but never changed code look equal.
"""

import ast
import dis
import hashlib
import linecache
import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from types import CodeType
from typing import Any

from feedback.client.langgraph.code.constants import names_secret_text, spell
from feedback.client.masks import names_credential

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda

_NO_BEHAVIOUR = {"ctx", "kind", "type_comment", "type_params", "annotation", "returns", "simple"}
_PADDING = {"NOP", "EXTENDED_ARG", "NOT_TAKEN"}
_JUMPS = {*dis.hasjrel, *dis.hasjabs}
_CONSTRUCTORS = {"__init__", "__post_init__", "model_post_init"}
_MUTATOR = re.compile(r"append|extend|insert|add|update|setdefault|pop.*|remove|discard|clear")
_DIFFERS_BY_PROCESS = re.compile(
    r"now|utcnow|today|(time|monotonic|perf_counter)(_ns)?"
    r"|uuid[1467]|get(pid|cwd|hostname|fqdn)|random|randint|urandom|token_(hex|bytes|urlsafe)"
    r"|mk[ds]temp"
)


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:12]


@dataclass
class SourceFile:
    """What was found in one source file when it was read."""

    #: Names that are bound again as the program runs. Attributes have a leading dot.
    variables: set[str] = field(default_factory=set)
    #: Names that keep their object, but whose value is changed or differs between processes.
    unsteady: set[str] = field(default_factory=set)
    #: For each name that `from ... import` gave: the module, with its dots, and the name there.
    imported: dict[str, tuple[str, str]] = field(default_factory=dict)
    compiled: dict[str, list[CodeType]] = field(default_factory=dict)
    definitions: dict[tuple[str, int], list[Definition]] = field(default_factory=dict)

    def definition_of(self, running: CodeType) -> Definition | None:
        namesakes = self.compiled.get(running.co_qualname, [])
        for code in sorted(namesakes, key=lambda c: abs(c.co_firstlineno - running.co_firstlineno)):
            if code == running or _bytecode(code) == _bytecode(running):
                on_its_line = self.definitions.get((code.co_name, code.co_firstlineno), [])
                return max(on_its_line, key=lambda d: _overlap(d, code), default=None)
        return None


@dataclass(frozen=True)
class Syntax:
    """One function, less its decorators and defaults, which are read from the live object."""

    digest: str
    source: SourceFile
    globals: tuple[str, ...]
    attributes: frozenset[str]
    #: The modules that the function imports as it runs, with their leading dots.
    imports: tuple[str, ...]
    variables: frozenset[str]


_sources: dict[str, SourceFile] = {}


def source_of(filename: str, *, again: bool = False) -> SourceFile:
    if again or filename not in _sources:
        linecache.checkcache(filename)
        _sources[filename] = _parse("".join(linecache.getlines(filename)), filename)
    return _sources[filename]


def syntax_of(code: CodeType) -> Syntax:
    return _syntax_of(code, code.co_filename, code.co_qualname)


# Code objects of different files can be equal, so the cache's key includes the file and the name.
@lru_cache(maxsize=4096)
def _syntax_of(code: CodeType, filename: str, qualname: str) -> Syntax:
    definition = (source := source_of(filename)).definition_of(code)
    if definition is None:
        definition = (source := source_of(filename, again=True)).definition_of(code)
    text = _function(definition) if definition else _bytecode(code, secrets=False)
    steps = [step for each in _nested(code) for step in _steps(each)]

    def named_by(*operations: str) -> list[str]:
        return sorted({step.argval for step in steps if step.opname in operations})

    variables = named_by("STORE_GLOBAL")
    if code.co_name not in _CONSTRUCTORS:
        variables += [f".{name}" for name in named_by("STORE_ATTR")]
    variables += [name for name in named_by("STORE_DEREF") if name in code.co_freevars]
    return Syntax(
        digest=digest(text),
        source=source,
        globals=tuple(named_by("LOAD_GLOBAL", "LOAD_NAME")),
        attributes=frozenset(
            named_by("LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR", "IMPORT_FROM")
        ),
        imports=tuple(_imports(steps)),
        variables=frozenset(variables),
    )


def _imports(steps: list[dis.Instruction]) -> Iterator[str]:
    for index, step in enumerate(steps):
        if step.opname == "IMPORT_NAME":
            level, names = steps[index - 2].argval, steps[index - 1].argval
            yield (module := "." * level + step.argval)
            # Each name may be a submodule, which is not an attribute until it has been imported.
            yield from (f"{module}{'.' if step.argval else ''}{name}" for name in names or ())


@lru_cache(maxsize=64)
def _parse(text: str, filename: str) -> SourceFile:
    source = SourceFile()
    try:
        tree = ast.parse(text, filename)
        module = compile(tree, filename, "exec", dont_inherit=True)
    except (SyntaxError, ValueError):
        return source
    for code in _nested(module):
        source.compiled.setdefault(code.co_qualname, []).append(code)
    _survey(tree, source, running=False)
    return source


def _survey(node: ast.AST, source: SourceFile, *, running: bool) -> None:
    """`running` is whether this code can run after the module and its objects have been made."""
    if isinstance(node, Definition):
        name = getattr(node, "name", "<lambda>")
        first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
        source.definitions.setdefault((name, first), []).append(node)
        running = name not in _CONSTRUCTORS
    elif isinstance(node, ast.ImportFrom):
        module = "." * node.level + (node.module or "")
        source.imported |= {each.asname or each.name: (module, each.name) for each in node.names}
    else:
        _note_changes(node, source, running)
    for child in ast.iter_child_nodes(node):
        _survey(child, source, running=running)


def _note_changes(node: ast.AST, source: SourceFile, running: bool) -> None:
    match node:
        case ast.Global(names) | ast.Nonlocal(names):
            source.variables.update(names)
        case ast.Attribute(attr=name, ctx=ast.Store()) if running:
            source.variables.add(f".{name}")
        case ast.Subscript(ast.Attribute(attr=name), ctx=ast.Store()) if running:
            source.unsteady.add(name)
        case ast.Call(ast.Attribute(ast.Attribute(attr=name), how)) if _MUTATOR.fullmatch(how):
            source.unsteady.add(name)
        case ast.Assign(value=value) | ast.AnnAssign(value=ast.expr() as value):
            if any(_differs_by_process(part, source.unsteady) for part in ast.walk(value)):
                targets = node.targets if isinstance(node, ast.Assign) else [node.target]
                source.unsteady.update(map(_label, targets))


def _differs_by_process(node: ast.AST, known: set[str]) -> bool:
    match node:
        case ast.Call(function):
            # `time(17, 30)` is a time of day.
            called = "" if _label(function) == "time" and node.args else _label(function)
            return bool(_DIFFERS_BY_PROCESS.fullmatch(called))
        case ast.keyword("default_factory", function):
            return bool(_DIFFERS_BY_PROCESS.fullmatch(_label(function)))
        case ast.Name(name) if name in known and name.isupper():
            return True
        case ast.Name("__file__" | "__name__") | ast.Attribute(attr="argv"):
            return True
    return _label(node) == "HOSTNAME"


def _label(node: ast.AST | None) -> str:
    """The name that a value gets by being assigned to, compared with or kept under this node."""
    match node:
        case ast.Name(name) | ast.Attribute(attr=name) | ast.Constant(str(name)) | ast.arg(name):
            return name
        case ast.Subscript(slice=key):
            return _label(key)
    return ""


def _overlap(definition: Definition, code: CodeType) -> tuple[int, int]:
    """Ranks the lambdas of one line: by the instructions within each, and then the innermost."""
    body: Any = definition.body if isinstance(definition, ast.Lambda) else definition
    start, end = (body.lineno, body.col_offset), (body.end_lineno, body.end_col_offset)
    places = (place for place in code.co_positions() if None not in place)
    within = sum(start <= (top, left) and (low, right) <= end for top, low, left, right in places)
    return within, definition.col_offset


def _function(definition: Definition) -> str:
    given = definition.args
    parameters = [given.posonlyargs, given.args, given.vararg, given.kwonlyargs, given.kwarg]
    return type(definition).__name__ + _dump(parameters) + _dump(definition.body)


def _dump(node: Any, name: str = "") -> str:
    """Like `ast.dump`, but the same in all Python versions. `name` is what the value is called."""
    match node:
        case list():
            return f"[{','.join(_dump(each, name) for each in node if not _does_nothing(each))}]"
        case ast.Constant(value):
            return str(spell(value, name if isinstance(value, str | bytes) else ""))
        case ast.AnnAssign(target, value=ast.expr() as value):
            return _dump(ast.Assign([target], value))
        case ast.JoinedStr(values):
            # Python versions split the text between the fields differently, so the pieces are
            # joined.
            pieces = (v.value if isinstance(v, ast.Constant) else "{}" for v in values)
            fields = [value for value in values if not isinstance(value, ast.Constant)]
            return f"f({spell(''.join(map(str, pieces)), name)}{_dump(fields)})"
        case ast.AST():
            parts = (
                f"{part}={_dump_part(node, part, value, name)}"
                for part, value in sorted(ast.iter_fields(node))
                if part not in _NO_BEHAVIOUR and value is not None and value != []
            )
            return f"{type(node).__name__}({','.join(parts)})"
    return ascii(node)


def _dump_part(node: ast.AST, part: str, value: Any, name: str) -> str:
    labels: list[Any]
    match node, part:
        case (ast.Assign([target, *_]), "value") | (ast.Compare(target), "comparators"):
            return _dump(value, _label(target))
        case ast.keyword(called), "value":
            return _dump(value, called or "")
        case ast.Dict(keys), "values":
            labels = keys
        case ast.arguments(positional, ordinary), "defaults":
            labels = [*positional, *ordinary][-len(value) :]
        case ast.arguments(kwonlyargs=keywords), "kw_defaults":
            labels = keywords
        case ast.Call(args=[ast.Constant(str(key)), second]), "args":
            # As in `os.getenv("API_KEY", "...")`.
            return _dump(value[0]) + _dump(second, key if names_credential(key) else name)
        case _:
            return _dump(value, name)
    named = zip(labels, value, strict=True)
    return ",".join(
        _dump(each, name if names_secret_text(name) else _label(label)) for label, each in named
    )


def _does_nothing(node: Any) -> bool:
    match node:
        case ast.Pass() | ast.Expr(ast.Constant()) | ast.AnnAssign(value=None):
            return True
    return False


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _steps(code: CodeType) -> list[dis.Instruction]:
    # Python 3.11 does not look up the names of a call's keywords.
    return [
        step._replace(argval=code.co_consts[step.arg or 0]) if step.opname == "KW_NAMES" else step
        for step in dis.get_instructions(code)
        if step.opname not in _PADDING
    ]


def _bytecode(code: CodeType, *, secrets: bool = True) -> str:
    """The instructions, without line numbers or the docstring."""
    steps = _steps(code)
    offsets = [step.offset for step in steps]
    hidden = set() if secrets else _lines_that_name_secrets(steps)

    def argument(step: dis.Instruction) -> Any:
        value = step.argval
        if isinstance(value, CodeType):
            return _bytecode(value, secrets=secrets)
        if step.opcode in _JUMPS:
            return bisect_left(offsets, value)
        if step.opcode not in dis.hasconst:
            return step.argrepr or step.arg
        if secrets:
            return sorted(map(ascii, value)) if isinstance(value, frozenset) else value
        return spell(value, "secrets" if hidden.intersection(_lines(step)) else "")

    handlers = [
        [bisect_left(offsets, offset) for offset in (entry.start, entry.end, entry.target)]
        for entry in dis.Bytecode(code).exception_entries  # type: ignore[attr-defined]
    ]
    signature = (code.co_argcount, code.co_kwonlyargcount, code.co_varnames)
    return ascii((signature, [(step.opname, argument(step)) for step in steps], handlers))


def _lines_that_name_secrets(steps: list[dis.Instruction]) -> set[int]:
    """The lines whose text is all left out, since bytecode does not tie a text to its name."""
    lines: set[int] = set()
    for step in steps:
        names = step.argval if isinstance(step.argval, tuple) else [step.argval]
        if any(isinstance(name, str) and names_credential(name) for name in names):
            lines.update(_lines(step))
    return lines


def _lines(step: dis.Instruction) -> range:
    first, last, *_ = step.positions or (None, None)
    return range(first or 0, (last or -1) + 1)
