"""The wall clock, in the unit of points and of Kafka's record times."""

import time


def now() -> int:
    return time.time_ns() // 1_000_000
