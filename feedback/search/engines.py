"""Asking each database's own index for the next few texts that have some terms.

Each function takes the ids that lie ahead, in the order wanted. It returns the candidates among the
first of them, and how many ids that covers. Its cost does not depend on how many lie beyond.
"""

from django.db import connection

from feedback.search.terms import TOO_VARIED, Groups

# GIN gives its matches all at once, and in no order. So each row also has a key for the block of
# ids that it is in, at these sizes in bits, and a query names one block. See the migration.
_BLOCK_BITS = (9, 13, 17, 21)


def candidates(groups: Groups, ahead: range, enough: int) -> tuple[list[int], int]:
    ask = _from_fts5 if connection.vendor == "sqlite" else _from_gin
    return ask(groups, ahead, enough)


def _from_fts5(groups: Groups, ahead: range, enough: int) -> tuple[list[int], int]:
    wanted = " AND ".join(f"({' OR '.join(map(str, group))})" for group in groups)
    found = _ids(
        "SELECT rowid FROM search_index WHERE search_index MATCH %s AND rowid BETWEEN %s AND %s "  # noqa: S608
        f"ORDER BY rowid {'DESC' if ahead.step < 0 else 'ASC'} LIMIT %s",
        [f"({wanted}) OR {TOO_VARIED}", *sorted((ahead[0], ahead[-1])), enough],
    )
    return found, len(ahead) if len(found) < enough else ahead.index(found[-1]) + 1


def _from_gin(groups: Groups, ahead: range, enough: int) -> tuple[list[int], int]:
    """Goes on to larger blocks while they hold few, and back to smaller if one holds too many."""
    found: list[int] = []
    rest, most = ahead, max(enough, 1 << _BLOCK_BITS[0])
    level, top = 0, len(_BLOCK_BITS) - 1
    while rest and len(found) < enough:
        bits = _BLOCK_BITS[level]
        block = rest[0] >> bits
        edge = block << bits if rest.step < 0 else ((block + 1) << bits) - 1
        part = rest[: abs(edge - rest[0]) + 1]
        in_part = _in_block(groups, -(block * len(_BLOCK_BITS) + level), part, most + 1)
        if len(in_part) > most:
            level = top = level - 1
            continue
        found, rest = found + in_part, rest[len(part) :]
        # GIN gathers all of a block's matches before any limit, so a crowded one is costly to try.
        if level < top and len(in_part) << _BLOCK_BITS[level + 1] <= most * len(part):
            level += 1
    return found, len(ahead) - len(rest)


def _in_block(groups: Groups, block_key: int, part: range, limit: int) -> list[int]:
    required = [block_key, *(group[0] for group in groups if len(group) == 1)]
    choices = [list(group) for group in groups if len(group) > 1]
    has = "search_keys(id, terms) @> %s::bigint[]"
    has_any = " AND search_keys(id, terms) && %s::bigint[]" * len(choices)
    # `+ 0` keeps the planner from walking the primary key, and working out each row's keys.
    return _ids(
        f"SELECT id FROM search_text WHERE (({has}{has_any}) OR {has}) "  # noqa: S608
        "AND id + 0 BETWEEN %s AND %s LIMIT %s",
        [required, *choices, [block_key, TOO_VARIED], *sorted((part[0], part[-1])), limit],
    )


def _ids(sql: str, parameters: list[int | str | list[int]]) -> list[int]:
    with connection.cursor() as cursor:
        cursor.execute(sql, parameters)
        return [found for (found,) in cursor.fetchall()]
