"""The arithmetic behind insights."""

import math
from bisect import bisect_right

_Z_95 = 1.959964
_SECOND, _MINUTE, _HOUR, _DAY = 1000, 60_000, 3_600_000, 86_400_000

#: Where each bar of the histogram of time to decision starts, in milliseconds.
LATENCY_FLOORS = (
    *(0, 5 * _SECOND, 15 * _SECOND, 30 * _SECOND),
    *(_MINUTE, 2 * _MINUTE, 5 * _MINUTE, 15 * _MINUTE, 30 * _MINUTE),
    *(_HOUR, 4 * _HOUR, 12 * _HOUR, _DAY, 3 * _DAY),
)


def latency_floor(milliseconds: int) -> int:
    return LATENCY_FLOORS[bisect_right(LATENCY_FLOORS, milliseconds) - 1]


def wilson_interval(successes: int, total: int) -> tuple[float, float]:
    """At 95%. Unlike the normal approximation, it does not take 3 out of 3 for certainty."""
    rate, weight = successes / total, _Z_95**2 / total
    centre = (rate + weight / 2) / (1 + weight)
    reach = math.sqrt(weight * rate * (1 - rate) + weight**2 / 4) / (1 + weight)
    return max(0.0, min(rate, centre - reach)), min(1.0, max(rate, centre + reach))
