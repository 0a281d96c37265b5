"""Detection quality beside River's HalfSpaceTrees and a rolling z-score: `python -m benchmarks.quality FOLDER...`.

Outvote runs with its defaults. `--held-out DIR` adds a vote that never saw the set's labels, as written by
`python -m training.vote`. Each peer is given the threshold that suits the set best, chosen with the labels.
"""

import argparse
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.labelled import Answer, figures
from detectors.core.durations import DAY
from detectors.core.points import Series, Values
from detectors.core.rules import Policy
from detectors.model import Model
from detectors.stages.decision.network import Network, using
from training.analysis.resample import infer_step
from training.evaluation.labelled import Labelled, load
from training.fitting import fit
from training.members import resolve
from training.replay import replay

QUIET_ROWS = 20  # a peer's flagged rows closer than this are one alert


def outvote(data: Labelled, model: Model | None, policy: Policy = Policy()) -> Answer:  # noqa: B008
    """With no model, the history is streamed like any other points."""
    verdicts = replay(data.live if model else data.series, model, policy)[-len(data.live) :]
    return Answer(data, verdicts.score, verdicts.alert)


def rolling_z_score(series: Series) -> Values:
    values = pd.Series(series.values)
    past = values.shift().rolling(max(DAY // infer_step(series.times), 24), min_periods=12)
    return ((values - past.mean()).abs() / past.std().clip(lower=1e-12)).fillna(0).to_numpy()


def half_space_trees(series: Series) -> Values:
    from river import anomaly, preprocessing

    scaler, trees, scores = preprocessing.MinMaxScaler(), anomaly.HalfSpaceTrees(seed=0), []
    for value in series.values.tolist():
        scaler.learn_one({"value": value})
        scaled = scaler.transform_one({"value": value})
        scores.append(trees.score_one(scaled))
        trees.learn_one(scaled)
    return np.array(scores)


def at_best_threshold(peer: Callable[[Series], Values], everything: list[Labelled], goal: str) -> dict[str, float]:
    scores = [peer(data.series)[data.split :] for data in everything]

    def answer(data: Labelled, score: Values, threshold: float) -> Answer:
        flagged, alert = np.flatnonzero(score >= threshold), np.zeros(len(score), bool)
        alert[flagged[np.diff(flagged, prepend=-QUIET_ROWS) >= QUIET_ROWS]] = True
        return Answer(data, score, alert)

    thresholds = np.unique(np.quantile(np.concatenate(scores), 1 - np.geomspace(1e-4, 0.05, 20)))
    tried = (figures(map(answer, everything, scores, [threshold] * len(scores))) for threshold in thresholds)
    return max(tried, key=lambda result: result[goal])


def rows(
    folder: Path, peers: bool, without_each: bool, held_out: Path | None
) -> Iterator[tuple[str, dict[str, float]]]:
    everything = load(folder)
    models = [fit(data.history) for data in everything]
    yield "Outvote", figures(map(outvote, everything, models))
    yield "Outvote, no training", figures(outvote(data, None) for data in everything)
    if held_out and (path := held_out / f"{folder.name}.npz").exists():
        with using(Network.load(path)):
            yield "held out", figures(map(outvote, everything, models))
            yield "held out, no training", figures(outvote(data, None) for data in everything)
    weighted = Policy(vote="weighted")
    yield "weighted vote", figures(outvote(data, fit(data.history, weighted), weighted) for data in everything)
    for member in resolve(["default"]) if without_each else ():
        policy = Policy(members=tuple(name for name in resolve(["default"]) if name != member))
        yield f"without {member}", figures(outvote(data, fit(data.history, policy)) for data in everything)
    goal = "nab" if folder.name == "nab" else "event_f1"
    for peer in (rolling_z_score, half_space_trees) if peers else ():
        yield peer.__name__.replace("_", " "), at_best_threshold(peer, everything, goal)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--without-each", action="store_true", help="also leave out each default member in turn")
    parser.add_argument("--held-out", type=Path, metavar="DIR", help="holds NAME.npz, a vote fitted without set NAME")
    options = parser.parse_args()
    for folder in options.folders:
        results = dict(rows(folder, not options.no_peers, options.without_each, options.held_out))
        table = pd.DataFrame.from_dict(results, orient="index")
        shown = table if folder.name == "nab" else table.drop(columns="nab")
        print(f"\n{folder.name}\n{shown.round(3).to_string()}", flush=True)


if __name__ == "__main__":
    main()
