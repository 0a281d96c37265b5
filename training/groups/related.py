"""Finding the series of a group that move together, and aligning their history into vectors."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import rankdata

from detectors.core.points import Values
from detectors.core.records import Records
from detectors.groups.model import MAX_INPUTS
from detectors.groups.relation.rounds import round_number
from training.analysis.resample import infer_step

MAX_CANDIDATES = 2000  # series of a group that are compared, as that takes the square of their number
LEAST_ROUNDS, MOST_ROUNDS = 200, 8192
SLOWEST = 6  # times the group's usual step: a slower series would make every round wait
LEAST_PRESENT = 0.8  # share of the rounds
RELATED = 0.75  # the correlation with some other series, of both the values and their changes
CHANGE_ROUNDS = 10
OUTLYING = 0.005  # share of each series' values, at each end, that its centre and unit do not see in full


@dataclass(frozen=True)
class Related:
    names: tuple[str, ...]
    step: int
    centres: Values
    units: Values
    vectors: Values  # a row for each whole round, in time order, in units from the centres


def find_related(evidence: dict[str, Records]) -> Related | None:
    """Up to `MAX_INPUTS` series, the most closely related first. Constant series are never among them."""
    scored = {name: own[np.isfinite(own["residual"])] for name, own in sorted(evidence.items())}
    varied = [name for name, own in scored.items() if len(own) >= LEAST_ROUNDS and np.ptp(own["value"]) > 0]
    steps = {name: infer_step(scored[name]["time"]) for name in varied[:MAX_CANDIDATES]}
    if len(steps) < 2:
        return None
    slowest = SLOWEST * float(np.median(list(steps.values())))
    names = [name for name, step in steps.items() if step <= slowest]
    step = max(steps[name] for name in names)
    table = _aligned([scored[name] for name in names], step)
    chosen = _most_related(table)
    if not len(chosen):
        return None
    names = [names[column] for column in chosen]
    if (quicker := max(steps[name] for name in names)) < step:
        step, table = quicker, _aligned([scored[name] for name in names], quicker)
    else:
        table = table[:, chosen]
    table = table[np.isfinite(table).all(axis=1)]
    if len(table) < LEAST_ROUNDS or not (units := _tamed(table).std(axis=0)).all():
        return None
    centres = _tamed(table).mean(axis=0)
    return Related(tuple(names), step, centres, units, (table - centres) / units)


def _aligned(series: list[Records], step: int) -> Values:
    """The latest rounds as the stream gathers them, with NaN for a missing input."""
    numbers = [round_number(own["time"], step) for own in series]
    last = max(int(own[-1]) for own in numbers)
    first = max(min(int(own[0]) for own in numbers), last - MOST_ROUNDS + 1)
    table = np.full((last - first + 1, len(series)), np.nan)
    for column, (own, rounds) in enumerate(zip(series, numbers, strict=True)):
        rounds, earliest = np.unique(rounds, return_index=True)
        table[rounds[rounds >= first] - first, column] = own["value"][earliest[rounds >= first]]
    return table[np.isfinite(table).any(axis=1)]


def _most_related(table: Values) -> list[int]:
    """Two series that only drift alike have related values, but no related changes."""
    present = np.flatnonzero(np.isfinite(table).mean(axis=0) >= LEAST_PRESENT)
    if len(table) < LEAST_ROUNDS or len(present) < 2:
        return []
    values = table[:, present]
    closeness = np.minimum(_correlations(values), _correlations(values[CHANGE_ROUNDS:] - values[:-CHANGE_ROUNDS]))
    np.fill_diagonal(closeness, 0)
    chosen: dict[int, None] = {}
    for column in np.argsort(-closeness.max(axis=1), kind="stable").tolist():
        with_pair = chosen | dict.fromkeys([column, int(closeness[column].argmax())])
        if closeness[column].max() >= RELATED and len(with_pair) <= MAX_INPUTS:
            chosen = with_pair
    return sorted(present[list(chosen)].tolist())


def _correlations(table: Values) -> Values:
    """The sizes of the rank correlations, which rare episodes such as a nightly job cannot make."""
    ranks = rankdata(table, axis=0, nan_policy="omit")
    centred = np.nan_to_num(ranks - np.nanmean(ranks, axis=0))
    centred /= np.maximum(np.linalg.norm(centred, axis=0), 1e-300)
    return np.abs(centred.T @ centred)


def _tamed(table: Values) -> Values:
    return np.clip(table, *np.nanquantile(table, [OUTLYING, 1 - OUTLYING], axis=0))
