"""Pages in simulated fleets: `python -m benchmarks.pages [SERIES...]`, by default of 200, 2,000 and 20,000 series.

Each is trained on 8 days at a five-minute step. A healthy week follows, and then each fault in turn.
"""

import argparse

from benchmarks.stream.rig import header, row
from detectors.core.durations import DAY, HOUR
from tests.support.hosts import METRICS, START, Hosts
from tests.support.problems import fit_all, pages, problems_in, time_of

LIVE, FAULTS, DAYS = START + 8 * DAY, START + 15 * DAY, 18


def run(series: int, seed: int) -> dict[str, str]:
    hosts = Hosts(series // len(METRICS), DAYS, seed=seed)
    hosts.plant_all(FAULTS + HOUR)
    events = problems_in(hosts.points(LIVE), fit_all(hosts.points(end=LIVE), jobs=None))
    times = [time_of(page) for page in pages(events)]
    notices = sum(event.event == "opened" and time_of(event) < FAULTS for event in events)
    results = {"a healthy week": f"{sum(time < FAULTS for time in times)}, of {notices} problems"}
    # Every page until the next fault counts for this one, so none goes untold.
    for fault, end in zip(hosts.faults, [*(each.start for each in hosts.faults[1:]), START + DAYS * DAY], strict=True):
        points = [(time - fault.start) // hosts.step + 1 for time in times if fault.start <= time < end]
        results[fault.name] = f"{len(points)}" + (f", at point {' and '.join(map(str, points))}" if points else "")
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=int, default=[200, 2000, 20_000], metavar="SERIES")
    parser.add_argument("--seed", type=int, default=100)
    options = parser.parse_args()
    columns = [run(series, options.seed) for series in options.sizes]
    header("Pages in", *(f"{series:,} series" for series in options.sizes))
    for name in columns[0]:
        row(name, *(column[name] for column in columns))


if __name__ == "__main__":
    main()
