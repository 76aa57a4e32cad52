"""The breaks that the changelog owns up to since the last release."""

import re

from tests.support.processes import ROOT

FILE = ROOT / "CHANGELOG.md"
UPGRADE_STEP = re.compile(r"Upgrade:\W*\w")


def listed_breaks(changelog):
    """Each item of the list under "Unreleased" and "Breaks", on one line."""
    listing = _section("### Breaks", _section("## Unreleased", changelog))
    return [" ".join(item.split()) for item in re.split(r"^[-*] ", listing, flags=re.MULTILINE)[1:]]


def named_breaks(changelog):
    """What those items put in backticks. One that has no upgrade step names nothing."""
    items = filter(UPGRADE_STEP.search, listed_breaks(changelog))
    return {name for item in items for name in re.findall("`([^`]+)`", item)}


def _section(heading, text):
    level = heading.count("#")
    found = re.search(
        rf"^{heading}\n(.*?)(?=^#{{1,{level}}} |\Z)", text, flags=re.MULTILINE | re.DOTALL
    )
    return found[1] if found else ""
