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
    return [page.all_code for page in manual] + [path.read_text() for path in examples]


@cache
def shown_names(beside=""):
    """Each identifier in that code. `beside` keeps to the pages and examples with this text."""
    texts = (text for text in user_code() if beside in text)
    return frozenset(name for text in texts for name in re.findall(r"[A-Za-z_]\w*", text))
