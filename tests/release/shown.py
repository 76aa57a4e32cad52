"""The Python names that the user docs show. Only these are promised."""

import re
from functools import cache

from tests.docs.manual import DOCS, EXAMPLES, pages
from tests.support.processes import ROOT


@cache
def user_code():
    """The text of each example, and the code on each page of the manual and in the README."""
    manual = [
        p for path, p in pages().items() if DOCS in path.parents or path == ROOT / "README.md"
    ]
    examples = [path for path in EXAMPLES.rglob("*") if path.suffix in {".py", ".env"}]
    return "\n".join([page.all_code for page in manual] + [path.read_text() for path in examples])


@cache
def shown_names():
    """Each identifier in that code."""
    return frozenset(re.findall(r"[A-Za-z_]\w*", user_code()))


def shown_imports():
    """The full name of each thing that the docs import from the desk."""
    found = re.findall(
        r"^ *from ((?:feedback|reviews|notifications)\S*) import (.+)", user_code(), re.MULTILINE
    )
    return {f"{module}.{name}" for module, names in found for name in names.split(", ")}


def shown_programs():
    return sorted(set(re.findall(r"python -m (feedback[\w.]+)", user_code())))
