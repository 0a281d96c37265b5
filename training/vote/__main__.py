"""Fit the learned vote on simulated series, and on labelled folders if any are given."""

import argparse
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from detectors.stages.decision.network import SHIPPED, Network, using
from training.vote.examples import Examples
from training.vote.fitting import fit_network
from training.vote.sources import SIMULATED, from_folder, from_simulator


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m training.vote", description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path, help="as described in training.evaluation.labelled")
    parser.add_argument("--simulated", type=int, default=SIMULATED, metavar="N", help="how many series to simulate")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--output", type=Path, default=SHIPPED, metavar="FILE")
    parser.add_argument("--held-out", type=Path, metavar="DIR", help="also write NAME.npz, fitted without folder NAME")
    options = parser.parse_args(arguments)

    # The shipped network may be one for other features, and the examples do not depend on it.
    with threadpool_limits(1), using(Network.neutral()):
        simulated = from_simulator(options.simulated, options.seed)
        labelled = {folder.name: from_folder(folder, options.seed) for folder in options.folders}
        targets: dict[Path, str | None] = {options.output: None}
        if options.held_out:
            options.held_out.mkdir(parents=True, exist_ok=True)
            targets |= {options.held_out / f"{name}.npz": name for name in labelled}
        for path, left_out in targets.items():
            examples = Examples.join([simulated, *(each for name, each in labelled.items() if name != left_out)])
            fit_network(examples, options.seed).save(path)
            print(f"Wrote {path}, fitted on {np.count_nonzero(examples.anomalous):,} events")


if __name__ == "__main__":
    main()
