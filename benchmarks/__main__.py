"""Run benchmarks, each beside its peers: `python -m benchmarks [NAME[=ARGUMENT]...]`.

The peers need `pip install -e '.[dev,benchmarks]'`. With no name, the short comparisons of the stream run.
"""

import argparse
import pkgutil
import subprocess
import sys
from pathlib import Path

from benchmarks.stream import fleets, latency, release, steady, throughput
from benchmarks.stream.rig import open_rig

STREAM = {
    "throughput": throughput.throughput,
    "latency": latency.latency,
    "release": release.release,
    "storm": fleets.storm,
    "balance": fleets.balance,
    "idle": steady.idle,
    "scale": fleets.scale,
    "soak": steady.soak,
}
LONG = ("release", "scale", "soak")
# These are programs of their own, which take a folder of data or other arguments.
PROGRAMS = [each.name for each in pkgutil.iter_modules([str(Path(__file__).parent)]) if each.name[0] != "_"]
PROGRAMS.remove("stream")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join([*STREAM, *PROGRAMS])}; as in soak=20")
    chosen = [name.split("=", 1) for name in parser.parse_args().names or STREAM if name not in LONG or sys.argv[1:]]
    if unknown := [name for name, *_ in chosen if name not in (*STREAM, *PROGRAMS)]:
        parser.error(f"no benchmark is named {unknown[0]}")
    for name, *arguments in chosen:
        print(f"\n## {name}\n", flush=True)
        if name in STREAM:
            with open_rig() as rig:
                STREAM[name](rig, *map(int, arguments))
        else:
            subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *arguments], check=True)


if __name__ == "__main__":
    main()
