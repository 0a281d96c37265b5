"""Generated metrics of a small web shop with no faults. A given minute always has the same values."""

from collections.abc import Iterator

import numpy as np
from scipy.signal import lfilter

from detectors.core.durations import DAY, HOUR, MINUTE
from detectors.core.names import series_name
from detectors.core.points import Points, Times, Values

STEP = MINUTE
# A Monday, 2024-01-01: when the shop opened and its counters stood at zero.
OPENING = 1_704_067_200_000

# Requests per second at the day's peak, and latency in milliseconds when idle.
SERVICES = {"api": (900, 45), "checkout": (120, 180), "search": (400, 80)}
# CPU percent at the day's peak, and memory percent.
HOSTS = {"web1": (55, 48), "web2": (60, 52), "web3": (45, 44)}
CART_PODS = 12


def normal_metrics(start: int, stop: int, shift: int = 0) -> Points:
    """Every series at each step from `start` up to `stop`, in time order, of a shop that opened `shift` later."""
    start, stop = start - shift, stop - shift
    days = [dict(_day(day)) for day in range(start // DAY, (stop - 1) // DAY + 1)]
    names = list(days[0])
    values = np.concatenate([np.stack(list(day.values()), axis=1) for day in days])
    times = start // DAY * DAY + STEP * np.arange(len(values))
    series = np.tile(np.arange(len(names), dtype=np.int32), len(values))
    points = Points(names, series, np.repeat(times + shift, len(names)), values.ravel().round(3))
    return points[(points.times >= start + shift) & (points.times < stop + shift)]


def _day(day: int) -> Iterator[tuple[str, Values]]:
    times = np.arange(day * DAY, (day + 1) * DAY, STEP)
    random = np.random.default_rng(day)

    def wobble(size: float) -> Values:
        """Multiplicative AR(1) noise, as real metrics are autocorrelated."""
        return np.exp(lfilter([size], [1, -0.6], random.standard_normal(len(times))))

    traffic = _traffic(times) * wobble(0.015)
    for service, (peak, idle_latency) in SERVICES.items():
        labels = {"service": service}
        yield series_name("requests_per_second", labels), peak * traffic * wobble(0.02)
        yield series_name("latency_p95_ms", labels), idle_latency * (1 + 0.4 * traffic**2) * wobble(0.04)
        yield series_name("errors_per_minute", labels), random.poisson(peak / 300 * traffic).astype(float)
    loads = {}
    for host, (peak, memory) in HOSTS.items():
        labels = {"host": host}
        loads[host] = (6 + peak * traffic) * wobble(0.035)
        yield series_name("cpu_percent", labels), loads[host]
        yield series_name("memory_percent", labels), (memory + 4 * traffic) * wobble(0.005)
    backup = times % DAY // HOUR == 2
    yield "database_reads_per_second", (300 + 1_500 * traffic + 2_500 * backup) * wobble(0.03)
    yield "database_size_gigabytes", 200 + 0.8 * (times - OPENING) / DAY + 0.01 * random.standard_normal(len(times))
    yield "order_queue_depth", (20 + 60 * traffic * wobble(0.1)).round()
    for host, load in loads.items():
        yield series_name("pages_served_per_second", {"host": host}), 8 * load * wobble(0.005)
    for number in range(CART_PODS):
        yield series_name("response_ms", {"service": "cart", "pod": f"cart-{number}"}), 25 * wobble(0.06)


def _traffic(times: Times) -> Values:
    """From 0.15 at night to 1 in the evening, with a lunchtime bump and quieter weekends."""

    def bump(hour: float, width: float) -> Values:
        return np.exp((np.cos(2 * np.pi * (times / DAY - hour / 24)) - 1) / (2 * np.pi * width / 24) ** 2)

    weekend = (times - OPENING) // DAY % 7 >= 5
    return 0.15 + (0.55 * bump(12, 2.4) + 0.82 * bump(19, 2)) * np.where(weekend, 0.7, 1)
