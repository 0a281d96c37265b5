"""Pages from a real node exporter on this machine: `python -m benchmarks.node [RECORDING.npz]`. Leave the machine idle.

It is scraped for two quarters of an hour and then for a minute in which the used memory is doubled. The first quarter
is scored untrained, and the rest by models of the first. A recording that exists is scored again, with no scraping.
"""

import shutil
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import numpy as np
import psutil
from prometheus_client.parser import text_string_to_metric_families

from detectors.core.durations import MINUTE, SECOND
from detectors.core.names import series_name
from detectors.core.numbering import Numbering
from detectors.core.points import Points
from outvote.local.server import Server
from tests.support.problems import fit_all, pages, problems_in, time_of

STEP, QUARTER = 5 * SECOND, 15 * MINUTE


class NodeExporter(Server):
    ready_line = "Listening on"

    def prepare(self) -> list[str | Path]:
        if not (program := shutil.which("prometheus-node-exporter") or shutil.which("node_exporter")):
            raise SystemExit("needs prometheus-node-exporter or node_exporter on PATH")
        return [program, f"--web.listen-address={self.address}"]


def record() -> Points:
    numbers, rows, ballast = Numbering(), [], None
    with ExitStack() as stack:
        exporter = stack.enter_context(NodeExporter(Path(stack.enter_context(TemporaryDirectory()))))
        client, start = stack.enter_context(httpx.Client(trust_env=False)), (int(time.time()) + 1) * SECOND
        for moment in range(start, start + 2 * QUARTER + MINUTE, STEP):
            if ballast is None and moment >= start + 2 * QUARTER:
                memory = psutil.virtual_memory()
                ballast = np.ones(min(memory.total - memory.available, memory.available // 2), np.uint8)
            time.sleep(max(moment / SECOND - time.time(), 0))
            for family in text_string_to_metric_families(client.get(f"http://{exporter.address}/metrics").text):
                for sample in family.samples:
                    name = series_name(sample.name, sample.labels | {"instance": "node"})
                    rows.append((numbers[name], moment, sample.value))
    series, times, values = np.array(rows).T
    return Points(list(numbers), series.astype(np.int32), times.astype(np.int64), values)


def main(path: Path | None) -> None:
    if path and path.exists():
        stored = np.load(path)
        points = Points(stored["names"].tolist(), stored["series"], stored["times"], stored["values"])
    else:
        points = record()
        if path:
            np.savez(path, names=points.names, series=points.series, times=points.times, values=points.values)
    first, doubled = points[points.times < points.times[0] + QUARTER], points.times[0] + 2 * QUARTER
    untrained = problems_in(first)
    trained = problems_in(points[points.times > first.times[-1]], fit_all(first))
    print(f"{len(points.names):,} series")
    for title, events in ("Untrained", untrained), ("Trained", [each for each in trained if time_of(each) < doubled]):
        print(f"{title}: {len(pages(events))} pages, {sum(each.event == 'opened' for each in events)} problems")
    for event in (each for each in trained if time_of(each) >= doubled):
        print(f"{(time_of(event) - doubled) // SECOND} s after: {event.event}, {event.severity}: {event.title}")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else None)
