"""lost_time.py FILE: as lost_time.c, but 30 Python frames deep and until it is killed.

Four times a second, it appends to FILE the percentage of the time for which it was kept from running.
"""

import sys
from time import perf_counter

MINIMUM_GAP_SECONDS = 1e-6
INTERVAL_SECONDS = 0.25


def measure_lost_percent() -> float:
    lost = 0.0
    previous = perf_counter()
    end = previous + INTERVAL_SECONDS
    while previous < end:
        now = perf_counter()
        if now - previous > MINIMUM_GAP_SECONDS:
            lost += now - previous
        previous = now
    return 100 * lost / INTERVAL_SECONDS


def descend(level_count: int) -> float:
    return descend(level_count - 1) if level_count > 1 else measure_lost_percent()


with open(sys.argv[1], "a", buffering=1) as output:
    while True:
        print(descend(28), file=output)
