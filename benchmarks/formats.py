"""Points decoded per CPU-second, for each wire format: `python -m benchmarks.formats`."""

import gc
import time
from collections.abc import Sequence

import numpy as np

from stream_app.formats import FORMATS, Decoder
from tests.stream_app.formats.writers import START, WRITERS, Sample

HOSTS = 2_000
FIELDS = ("user", "system", "idle", "iowait", "steal")
MESSAGE_SIZES = (1, 1_000)  # points
ROUNDS = 10


def fetch(format: str, size: int, step: int) -> list[bytes]:
    """One point of each series."""
    values = iter(np.random.default_rng(step).normal(50, 10, HOSTS * len(FIELDS)).round(3).tolist())
    at = START + step * 10_000
    samples = [Sample("cpu", field, f"web{host}", at, next(values)) for host in range(HOSTS) for field in FIELDS]
    if format.startswith("otlp"):
        samples.sort(key=lambda sample: sample.field)  # OTLP groups points by metric, the others by source
    return [WRITERS[format](samples[start : start + size]) for start in range(0, len(samples), size)]


def speed(decoder: Decoder, messages: Sequence[bytes]) -> float:
    record_times = np.full(len(messages), START)
    started = time.process_time()
    decoded = decoder.decode(messages, record_times)
    elapsed = time.process_time() - started
    assert len(decoded) == HOSTS * len(FIELDS) and not decoded.rejects
    return len(decoded) / elapsed


def main() -> None:
    gc.set_threshold(100_000)  # as in a worker
    print(f"Points per CPU-second, median of {ROUNDS} fetches of {HOSTS * len(FIELDS):,} known series")
    print(f"{'format':<12}" + "".join(f"{f'{size:,} per message':>20}" for size in MESSAGE_SIZES))
    for format in FORMATS:
        medians = []
        for size in MESSAGE_SIZES:
            decoder = Decoder(format)
            _, *warm = (speed(decoder, fetch(format, size, step)) for step in range(ROUNDS + 1))
            medians.append(round(np.median(warm), -3))
        print(f"{format:<12}" + "".join(f"{median:>20,.0f}" for median in medians), flush=True)


if __name__ == "__main__":
    main()
