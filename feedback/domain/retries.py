"""When to try failed work again."""

import random

_FIRST_DELAY_SECONDS = 1.0
_LONGEST_DELAY_SECONDS = 600.0


def back_off(failures: int) -> float:
    """Seconds to wait: doubling, capped, and spread so that retries do not arrive together."""
    ceiling = min(_FIRST_DELAY_SECONDS * 2.0 ** min(failures - 1, 32), _LONGEST_DELAY_SECONDS)
    return random.uniform(ceiling / 2, ceiling)  # noqa: S311
