"""The wall clock, in the unit of points and of Kafka's record times."""

import time

NEVER = -(2**62)


def now() -> int:
    return time.time_ns() // 1_000_000
