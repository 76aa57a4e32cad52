"""Messages that are not cards: replies, alerts in a thread, digests and lists."""

from collections.abc import Iterable, Sequence

from django.db.models import QuerySet

from feedback.access.chats import account_ids_in
from feedback.access.models import Member
from feedback.log.models import Project
from notifications.slack.addresses import public_url
from notifications.slack.display import blocks
from notifications.slack.display.blocks import Block, Message
from notifications.stuck.queries import StuckGroup, heading_for
from reviews.models import Request

#: The entries that are told in a card's thread, and in a digest's.
ALERTS = {
    "request.reminded": ("This is still waiting for a decision.", "are still waiting."),
    "request.escalated": ("Nobody has decided, so this is escalated.", "have been escalated."),
    "request.revised": ("This has changed, so earlier votes have lapsed.", "need votes again."),
    "request.vote_lapsed": ("A vote on this no longer counts.", "need votes again."),
}

_MOST_MENTIONS = 20
_MOST_IN_A_DIGEST = 5
_MOST_IN_A_LIST = 10


def note(text: str, url: str | None = None) -> Message:
    text = blocks.cut(text, 2000)
    shown = [blocks.section(text)]
    if url is None:
        return Message(blocks.escaped(text), shown)
    link = blocks.link(url, "Open in console")
    return Message(
        f"{blocks.escaped(text)} {link}", [*shown, blocks.context(blocks.marked_up(link))]
    )


def alert_on(request: Request, entry_type: str, members: Iterable[Member]) -> Message:
    """The only message that mentions anyone."""
    people = [*account_ids_in("slack", members).values()]
    parts = [ALERTS[entry_type][0]]
    if request.expires_at:
        parts.append(f"It expires {blocks.moment(request.expires_at)}.")
    text = " ".join([*parts, *(f"<@{each}>" for each in people[:_MOST_MENTIONS])])
    return Message(text, [{"type": "section", "text": blocks.marked_up(text)}])


def digest_alert(entry_type: str) -> Message:
    return note(f"Some of these requests {ALERTS[entry_type][1]}")


def digest_of(project: Project, count: int, waiting: QuerySet[Request]) -> Message:
    left = waiting.count()
    state = f"Still waiting: {left}." if left else "None is waiting now."
    said = f"Requests in {project} came too fast for a card each, so {count} are gathered here."
    inbox = public_url("inbox", project)
    return Message(
        f"{said} {state} {blocks.link(inbox, 'Open the inbox')}",
        [
            blocks.section(f"{said} {state}"),
            *_rows(waiting.order_by("position")[:_MOST_IN_A_DIGEST]),
            blocks.actions([blocks.link_button("Open the inbox", inbox)]),
        ],
    )


def digest_of_events(project: Project, count: int) -> Message:
    said = f"Feedback in {project} came too fast for a message each. Gathered here: {count}."
    return note(said, public_url("feedback", project))


def stuck_note(project: Project, groups: Sequence[StuckGroup]) -> Message:
    said = f"{heading_for([(group.reason, group.count) for group in groups])} in {project}."
    shown = [blocks.header(blocks.cut(said, blocks.LONGEST_HEADER))]
    for group in groups[:_MOST_IN_A_DIGEST]:
        lines = [
            group.summary,
            f"│ {blocks.line(group.title, 150)}",
            f"│ Graph: {blocks.line(group.graph, 60)}",
            group.cause and f"│ Cause: {blocks.line(group.cause, 600)}",
            f"The same goes for {group.others} more of this graph." if group.others else None,
            f"Next step: {group.next_step}",
        ]
        button = {"accessory": blocks.link_button("Open", group.url)}
        shown.append(blocks.section("\n".join(filter(None, lines))) | button)
    if more := sum(group.count for group in groups[_MOST_IN_A_DIGEST:]):
        inbox = blocks.link(public_url("inbox", project), "Open the inbox")
        shown.append(blocks.context(blocks.marked_up(f"And {more} more. {inbox}")))
    link = blocks.link(groups[0].url, "Open in console")
    return Message(f"{said} {groups[0].summary} {link}", shown)


def waiting_list(lists: dict[Project, QuerySet[Request]]) -> Message:
    """What `/desk` shows. Its few rows are shared out among a person's projects."""
    counts = {project: count for project, found in lists.items() if (count := found.count())}
    if not counts:
        return note("Nothing is waiting for you.")
    shown: list[Block] = []
    for project in list(counts)[:_MOST_IN_A_LIST]:
        inbox = blocks.link(public_url("inbox", project) + "&view=mine", "Open the inbox")
        heading = blocks.marked_up(f"*{counts[project]} waiting for you in {project}* · {inbox}")
        rows = lists[project][: max(_MOST_IN_A_LIST // len(counts), 1)]
        shown += [{"type": "section", "text": heading}, *_rows(rows)]
    return Message(f"Waiting for you: {sum(counts.values())}", shown)


def _rows(requests: Iterable[Request]) -> list[Block]:
    return [
        blocks.section(blocks.line(request.title, blocks.LONGEST_HEADER))
        | {"accessory": blocks.link_button("Open", request.url)}
        for request in requests
    ]
