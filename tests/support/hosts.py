"""Simulated hosts with heavy-tailed noise, sparse counts, nightly jobs and harmless blips, and their faults."""

from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter

from detectors.core.durations import DAY, HOUR, MINUTE
from detectors.core.names import series_name
from detectors.core.points import Points

START = 1_767_571_200_000  # a Monday
GAUGES = [f"gauge_{letter}" for letter in "abcdefgh"]
METRICS = [
    *("requests", "cpu", "net_in", "net_out", "latency", "queue", "errors", "restarts", "memory", "disk_io"),
    *("backup_cpu", "version", *GAUGES),
]
NOISY = [METRICS.index(name) for name in ("cpu", "net_in", "net_out", "latency", *GAUGES)]
BLIP_EVERY = 3 * DAY  # on each series, and on all of a host's at once


@dataclass(frozen=True)
class Fault:
    name: str
    start: int
    end: int
    hosts: tuple[str, ...]
    pages: int = 1
    wide: bool = False


class Hosts:
    """`values[step, host, metric]` is NaN where there is no point. `noise` is each series' usual unforeseen swing."""

    def __init__(self, count, days, step=5 * MINUTE, seed=0):
        self.rng, self.step, self.times = np.random.default_rng(seed), step, np.arange(START, START + days * DAY, step)
        services = max(2, count // 25)
        self.labels = [
            {"host": f"host{number}", "service": f"service{number % services}", "zone": f"zone{number % 3}"}
            for number in range(count)
        ]
        self.values = np.empty((len(self.times), count, len(METRICS)), np.float32)
        self.noise, self.faults = np.empty((count, len(METRICS))), []
        traffic = [self._wander(0.05, 2 * HOUR) for _ in range(services)]
        for host in range(count):
            self._simulate(host, traffic[host % services])

    @property
    def names(self):
        return [series_name(metric, labels) for labels in self.labels for metric in METRICS]

    def points(self, start=0, end=None):
        """From one time up to another, in time order."""
        rows = slice(*np.searchsorted(self.times, [start, end or self.times[-1] + 1]))
        table = self.values[rows].reshape(len(self.times[rows]), -1)
        steps, series = np.nonzero(np.isfinite(table))
        return Points(self.names, series.astype(np.int32), self.times[rows][steps], table[steps, series].astype(float))

    def plant_all(self, first, apart=8 * HOUR):
        """Each fault on hosts of its own, where the fleet has enough of them."""
        kinds = (self.far_off, self.dozen_slightly_off, self.broken_relation, self.host_outage, self.host_stops)
        for number, plant in enumerate(kinds):
            plant(first + number * apart, number % len(self.labels))
        self.two_outages(first + 5 * apart, 5 % len(self.labels), 6 % len(self.labels))
        self.metric_on_many(first + 6 * apart, "service1")
        self.rollout(first + 7 * apart, "service0")

    def far_off(self, start, host):
        rows, metric = self._fault("one series far off for an hour", start, HOUR, [host]), METRICS.index("gauge_a")
        self.values[rows, host, metric] += 12 * self.noise[host, metric]

    def dozen_slightly_off(self, start, host):
        rows = self._fault("a dozen series off by 2.5 times their noise", start, HOUR, [host])
        self.values[rows, host, NOISY] += 2.5 * self.noise[host, NOISY]

    def broken_relation(self, start, host):
        self.values[self._fault("CPU per request up by a quarter", start, 2 * HOUR, [host]), host, 1] *= 1.25

    def host_outage(self, start, host):
        self._break(self._fault("a host's outage", start, HOUR, [host], wide=True), host)

    def two_outages(self, start, *hosts):
        rows = self._fault("two unrelated outages", start, HOUR, hosts, pages=2, wide=True)
        for host in hosts:
            self._break(rows, host)

    def host_stops(self, start, host):
        self.values[self._fault("a host stops sending", start, 3 * HOUR, [host]), host] = np.nan

    def metric_on_many(self, start, service):
        hosts = self._of(service)
        rows = self._fault("one metric on many hosts", start, HOUR, hosts, wide=True)
        self.values[rows, hosts, METRICS.index("latency")] *= 4

    def rollout(self, start, service):
        """Within half an hour, each of the service's hosts goes on under a new name."""
        old = self._of(service)
        first = self._fault("a rollout", start, 4 * HOUR, old, pages=0).start
        new = self.values[:, old].copy()
        for place, host in enumerate(old):
            row = first + place * (HOUR // 2 // self.step) // len(old)
            new[:row, place] = self.values[row:, host] = np.nan
        self.values = np.concatenate([self.values, new], axis=1)
        self.labels += [self.labels[host] | {"host": f"new{host}"} for host in old]

    def _of(self, service):
        return [host for host, labels in enumerate(self.labels) if labels["service"] == service]

    def _fault(self, name, start, length, hosts, **expectations):
        named = tuple(self.labels[host]["host"] for host in hosts)
        self.faults.append(Fault(name, start, start + length, named, **expectations))
        return slice(*np.searchsorted(self.times, [start, start + length]))

    def _break(self, rows, host):
        factors = {"requests": 0.2, "net_in": 0.2, "net_out": 0.2, "cpu": 2.5, "latency": 5, "queue": 8, "memory": 1.4}
        for metric, factor in factors.items():
            self.values[rows, host, METRICS.index(metric)] *= factor
        self.values[rows, host, METRICS.index("errors")] += 30

    def _wander(self, size, memory):
        keep = np.exp(-self.step / memory)
        return size * lfilter([np.sqrt(1 - keep**2)], [1, -keep], self.rng.normal(size=len(self.times)))

    def _heavy(self):
        """With a standard deviation of 1."""
        return self.rng.standard_t(3, len(self.times)) / np.sqrt(3)

    def _nightly(self):
        rng, day = self.rng, (self.times - START) // DAY
        starts = rng.choice([2, 2, 3, rng.uniform(0, 23)]) * HOUR + rng.uniform(0, 10 * MINUTE, day[-1] + 1)
        since = self.times % DAY - starts[day]
        return ((since >= 0) & (since < rng.uniform(20, 60) * MINUTE)) * rng.uniform(0.75, 1.25, day[-1] + 1)[day]

    def _simulate(self, host, traffic):
        rng, size = self.rng, len(self.times)
        daily, job = np.sin(2 * np.pi * (self.times % DAY / DAY - 0.35)), self._nightly()
        load = (1 + 0.35 * daily) * np.exp(traffic + self._wander(0.12, 20 * MINUTE))
        columns = [  # each with its noise
            *((load * (1 + 0.02 * self._heavy()), 0.13) for _ in range(4)),
            (np.exp(0.1 * self._heavy().clip(-12, 12)), 0.1),
            (rng.lognormal(0, 0.5, size), 0.6),
            (rng.poisson(rng.uniform(0.05, 1), size), 1),
            (rng.poisson(0.003, size), 0.1),
            (1 + self._wander(0.02, DAY) + 0.004 * self._heavy(), 0.006),
            (np.abs(1 + 0.1 * self._heavy() + 8 * job), 0.1),
            (np.abs(1 + 0.1 * self._heavy() + 4 * job), 0.1),
            (np.ones(size), 0),
            *((1 + rng.uniform(0, 0.3) * daily + 0.03 * self._heavy(), 0.03) for _ in GAUGES),
        ]
        values, noise = np.stack([column for column, _ in columns], axis=1), np.array([each for _, each in columns])
        blips = size * self.step / BLIP_EVERY
        for _ in range(rng.poisson(blips * len(METRICS))):
            row, metric = rng.integers(size), rng.integers(len(METRICS))
            values[row : row + rng.choice([1, 1, 2, 3]), metric] += rng.uniform(6, 25) * noise[metric]
        for row in rng.integers(size, size=rng.poisson(blips)):
            values[row] += rng.uniform(0, 15, len(METRICS)) * noise * (rng.random(len(METRICS)) < 0.3)
        counts = [METRICS.index("errors"), METRICS.index("restarts")]
        values[:, counts] = values[:, counts].round()
        units = 10 ** rng.uniform(1, 3, len(METRICS))
        units[counts] = 1
        self.values[:, host], self.noise[host] = values * units, noise * units
