"""The manual's pages, parsed as a Markdown renderer would parse them."""

import re
from collections import Counter
from functools import cache, cached_property

from markdown_it import MarkdownIt

from tests.support.processes import ROOT

DOCS = ROOT / "docs"
EXAMPLES = DOCS / "examples"


class Page:
    def __init__(self, path):
        self.path, self.name = path, path.relative_to(ROOT).as_posix()
        self.text = path.read_text()

    @cached_property
    def _tokens(self):
        return MarkdownIt("commonmark").enable("table").parse(self.text)

    @property
    def blocks(self):
        """Each block of code, as its language and its text."""
        return [(t.info, t.content) for t in self._tokens if t.type in {"fence", "code_block"}]

    def code(self, language):
        return [text for named, text in self.blocks if named == language]

    @property
    def _inline(self):
        return [child for token in self._tokens for child in token.children or ()]

    @property
    def all_code(self):
        """The blocks, and whatever the sentences and tables put in backticks."""
        spans = [each.content for each in self._inline if each.type == "code_inline"]
        return "\n".join([*(text for _, text in self.blocks), *spans])

    @property
    def links(self):
        return [
            url for each in self._inline if (url := each.attrGet("href") or each.attrGet("src"))
        ]

    @cached_property
    def anchors(self):
        """As GitHub makes them from the headings."""
        found, seen = set(), Counter()
        for opening, heading in zip(self._tokens, self._tokens[1:], strict=False):
            if opening.type == "heading_open":
                words = "".join(child.content for child in heading.children)
                slug = re.sub(r"[^\w\- ]", "", words.lower()).replace(" ", "-")
                found.add(f"{slug}-{seen[slug]}" if seen[slug] else slug)
                seen[slug] += 1
        return found

    @property
    def samples(self):
        """The Python that is the page's own, and not quoted from an example."""
        return [code for code in self.code("python") if not examples_with(code)]

    def run(self, **names):
        """Run the samples in order, given the names that they take for granted."""
        names["__name__"] = "sample"
        exec(compile("\n".join(self.samples), self.name, "exec"), names)
        return names


@cache
def pages():
    paths = [*ROOT.glob("*.md"), *DOCS.rglob("*.md")]
    return {path: Page(path) for path in sorted(paths) if ".pytest_cache" not in path.parts}


def page(name):
    return pages()[(DOCS / name).resolve()]


@cache
def _examples():
    return {path: path.read_text() for path in EXAMPLES.rglob("*.py")}


def examples_with(code):
    """The examples that hold these very lines."""
    return [path for path, source in _examples().items() if f"\n{code}" in f"\n{source}"]
