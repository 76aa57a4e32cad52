"""Block Kit, within Slack's limits.

What agents and users wrote goes only in `plain_text`, which has no markup.
"""

import html
import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any

from feedback.client.documents import compact
from reviews.presentation.text import spelled_out

type Block = dict[str, Any]

LONGEST_SECTION = 3000
LONGEST_HEADER = 150
LONGEST_LABEL = 75

_BROADCAST = re.compile("@(?=here|channel|everyone|group)", re.IGNORECASE)
_BEFORE_AN_ENTITY = re.compile("&(?=amp;|lt;|gt;)")
_WORD_JOINER = "\u2060"


def size(text: str) -> int:
    """The greatest length that Slack might count: UTF-16 units, after its own escaping."""
    sent = html.escape(_with_entities_broken(text), quote=False)
    return len(sent.encode("utf-16-le", "surrogatepass")) // 2


def weight(blocks: list[Block]) -> int:
    return size(compact(blocks))


def cut(text: str, longest: int) -> str:
    if size(text[: longest + 1]) <= longest:
        return text
    return _first(text, longest - 1) + "…"


def line(text: str, longest: int) -> str:
    """The start of someone's text on one line, with nothing invisible in it."""
    return cut(" ".join(spelled_out(text[: longest + 1]).split("\n")), longest)


def escaped(text: str) -> str:
    """Make someone's text safe for a message's `text`, the one field that has to be mrkdwn."""
    return _BROADCAST.sub(f"@{_WORD_JOINER}", html.escape(text, quote=False))


def link(url: str, label: str) -> str:
    return f"<{html.escape(url, quote=False)}|{label}>"


def moment(at: datetime) -> str:
    """A time in mrkdwn, which Slack shows in each reader's own time zone."""
    return f"<!date^{int(at.timestamp())}^{{date_short_pretty}} {{time}}|{at:%d %b %Y, %H:%M} UTC>"


def plain(text: str) -> Block:
    shown = _with_entities_broken(text) if text.strip() else "(blank)"
    return {"type": "plain_text", "text": shown, "emoji": False}


def marked_up(text: str) -> Block:
    """Only the desk's own words may be given as mrkdwn."""
    return {"type": "mrkdwn", "text": text, "verbatim": True}


def header(text: str) -> Block:
    return {"type": "header", "text": plain(text)}


def section(text: str) -> Block:
    """A section is never folded behind "See more", where part of a question could go unread."""
    return {"type": "section", "text": plain(text), "expand": True}


def sections(lines: Iterable[str]) -> list[Block]:
    """As many sections as it takes to show every line in full."""
    texts: list[str] = []
    room = 0
    for piece in (piece for each in lines for piece in _pieces(each)):
        if size(piece) < room:
            texts[-1] += f"\n{piece}"
            room -= size(piece) + 1
        else:
            texts.append(piece)
            room = LONGEST_SECTION - size(piece)
    return [section(text) for text in texts]


def context(*texts: str | Block) -> Block:
    return {"type": "context", "elements": [plain(t) if isinstance(t, str) else t for t in texts]}


def button(label: str, action_id: str, **more: str) -> Block:
    return {"type": "button", "text": plain(label), "action_id": action_id, **more}


def link_button(label: str, url: str) -> Block:
    return button(label, "open", url=url)


def actions(buttons: list[Block]) -> Block:
    return {"type": "actions", "elements": buttons}


def _with_entities_broken(text: str) -> str:
    """Slack decodes three entities in plain text too, and would show a typed `&lt;` as `<`."""
    return _BEFORE_AN_ENTITY.sub(f"&{_WORD_JOINER}", text)


def _first(text: str, longest: int) -> str:
    kept = text[:longest]
    while (over := size(kept) - longest) > 0:
        kept = kept[: -max(over // size("&"), 1)]
    return kept


def _pieces(text: str) -> Iterator[str]:
    """A line that goes on in the next section is marked, so that it cannot pass for a new one."""
    while size(text[: LONGEST_SECTION + 1]) > LONGEST_SECTION:
        piece = _first(text, LONGEST_SECTION)
        yield piece
        text = f"↪{text[len(piece) :]}"
    yield text
