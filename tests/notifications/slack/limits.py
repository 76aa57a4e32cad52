"""What Slack refuses, and whom a message would notify. It shares no code with the desk."""

import json
import re

_ESCAPES = {"&": 5, "<": 4, ">": 4}


class Violation(Exception):
    pass


def length(text):
    return sum(_ESCAPES.get(each, 2 if ord(each) > 0xFFFF else 1) for each in text)


def require(holds, what):
    if not holds:
        raise Violation(what)


def within(document):
    """Every object in a document."""
    if isinstance(document, dict):
        yield document
        document = list(document.values())
    for child in document if isinstance(document, list) else ():
        yield from within(child)


def check_message(text, blocks):
    require(0 < length(text) <= 4000, "text")
    require(len(blocks) <= 50, "50 blocks")
    require(length(json.dumps(blocks, ensure_ascii=False, separators=(",", ":"))) < 10_000, "card")
    _check_blocks(blocks)


def check_view(view):
    require(0 < len(view["blocks"]) <= 100, "100 blocks")
    require(len(json.dumps(view, ensure_ascii=False).encode()) <= 250_000, "view")
    require(length(view.get("private_metadata", "")) <= 3000, "private_metadata")
    require("submit" in view or all(b["type"] != "input" for b in view["blocks"]), "submit")
    for name in {"title", "submit", "close"} & view.keys():
        _check_text(view[name], 24)
    _check_blocks(view["blocks"])


def _check_text(text, longest, *, types=("plain_text",)):
    require(text["type"] in types, "type of text")
    require(text["text"].strip() and length(text["text"]) <= longest, f"text of {longest}")


def _check_blocks(blocks):
    ids = [block["block_id"] for block in blocks if "block_id" in block]
    require(len(ids) == len(set(ids)), "distinct block ids")
    for part in within(blocks):
        _CHECKS.get(part.get("type"), lambda _: None)(part)


def _check_context(block):
    require(0 < len(block["elements"]) <= 10, "10 elements")
    for text in block["elements"]:
        _check_text(text, 3000, types=("plain_text", "mrkdwn"))


def _check_actions(block):
    ids = [element["action_id"] for element in block["elements"]]
    require(0 < len(ids) <= 25 and len(ids) == len(set(ids)), "25 distinct actions")


def _check_button(button):
    _check_text(button["text"], 75)
    require(length(button.get("value", "")) <= 2000, "button value")


def _check_input(block):
    for name in {"label", "hint"} & block.keys():
        _check_text(block[name], 2000)
    require(0 < length(block["element"].get("initial_value", "-")) <= 3000, "initial_value")


def options_of(menu):
    return [option for group in menu.get("option_groups", [menu]) for option in group["options"]]


def _check_menu(menu):
    require(all(0 < len(g["options"]) <= 100 for g in menu.get("option_groups", [menu])), "options")
    for option in options_of(menu):
        _check_text(option["text"], 75)
    require(menu.get("initial_option", options_of(menu)[0]) in options_of(menu), "initial_option")


_CHECKS = {
    "header": lambda block: _check_text(block["text"], 150),
    "section": lambda block: _check_text(block["text"], 3000, types=("plain_text", "mrkdwn")),
    "context": _check_context,
    "actions": _check_actions,
    "button": _check_button,
    "input": _check_input,
    "static_select": _check_menu,
}


def pings_in(text, blocks):
    marked_up = [each for each in within(blocks) if each.get("type") == "mrkdwn"]
    found = re.findall(
        r"<[@#][^>]*>|<!(?!date\^)[^>]*>", "".join([text, *(m["text"] for m in marked_up)])
    )
    parsed = [text, *(each["text"] for each in marked_up if not each.get("verbatim"))]
    return found + re.findall(r"@(?:here|channel|everyone)", " ".join(parsed))


def links_in(text, blocks):
    marked_up = [text, *(each["text"] for each in within(blocks) if each.get("type") == "mrkdwn")]
    buttons = [each["url"] for each in within(blocks) if "url" in each]
    return re.findall(r"<(https?:[^|>]*)", "".join(marked_up)) + buttons


def words_in(blocks):
    texts = (each for each in within(blocks) if each.get("type") in {"plain_text", "mrkdwn"})
    return "\n".join(each["text"] for each in texts)


def buttons_in(blocks):
    return {b["text"]["text"]: b for b in within(blocks) if b.get("type") == "button"}
