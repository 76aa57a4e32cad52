"""Calls a guarded function from several threads, and prints how each call ended."""

import logging
import os
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from pathlib import Path

from feedback.client import DeskError, guarded

FOLDER = Path(os.environ["AGENT_DIR"])


@guarded(key="any", session=lambda args: args["order"])
def refund(order: str, amount: Decimal) -> str:
    with (FOLDER / f"{order}.paid").open("a") as ledger:
        ledger.write(f"{amount!r}\n")
    while (FOLDER / f"{order}.hold").exists():
        time.sleep(0.02)
    return f"Paid {amount}"


def call(order):
    try:
        return refund(order, Decimal(80))
    except DeskError as error:
        return type(error).__name__


if __name__ == "__main__":
    # A shell starts its background jobs with SIGINT ignored, and their children inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    logging.basicConfig(format="%(message)s")
    logging.getLogger("feedback").setLevel(logging.INFO)
    order, count = sys.argv[1], int(sys.argv[2])
    if count == 1:
        print(call(order))
    else:
        with ThreadPoolExecutor(count) as pool:
            print(*pool.map(call, [order] * count), sep="\n")
