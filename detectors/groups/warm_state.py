"""Passing what a replay of the history has learned on to the stream, in the models of the pools."""

from collections.abc import Iterator, Mapping

import numpy as np

from detectors.core.errors import OutvoteError
from detectors.core.names import family_model_name, is_family_model
from detectors.core.points import NEVER, Rows
from detectors.core.records import Records, StoredArray
from detectors.groups.fleet import Fleet
from detectors.groups.model import FLEET_MODEL, GroupModel, Relation
from detectors.groups.strength import bar, pools, series
from detectors.groups.strength.presence import Presence
from detectors.model import NOT_AWAITED


def models_of(fleet: Fleet, relations: Mapping[str, Relation]) -> Iterator[GroupModel]:
    """One for each pool that has had a point scored, and one for the fleet."""
    state, learned, times = fleet.state[0], fleet.signals["learned"], fleet.signals["time"]
    scored = np.flatnonzero(learned["points"] > 0)
    for pool_of in "group", "cohort":
        numbers = fleet.places[pool_of][scored]
        order, names = np.argsort(numbers, kind="stable"), list(fleet.pool_numbers)
        present, starts = np.unique(numbers[order], return_index=True)
        for number, rows in zip(present.tolist(), np.split(scored[order], starts)[1:], strict=True):
            if fleet.pools["is_cohort"][number] != (pool_of == "cohort"):
                continue
            own = rows if pool_of == "group" else rows[:0]
            yield GroupModel(
                name=names[number],
                start=int(learned["began"][rows].min()),
                end=int(times[rows].max()),
                step=int(np.median(learned["step"][rows])),
                learned=_stored(fleet.pools["learned"][[number]]),
                series=tuple(fleet.names[row] for row in own.tolist()),
                series_learned=_stored(learned[own]),
                relation=relations.get(names[number]),
            )
    if len(scored):
        step, past = int(np.median(learned["step"][scored])), _stored(fleet.state["bar"]["learned"])
        yield GroupModel(FLEET_MODEL, int(state["first_time"]), int(state["clock"]), step, past)


def check_warm_state(model: GroupModel) -> None:
    own, of_series = _loaded(model)
    if own.shape != (1,) or of_series.shape != (len(model.series),):
        raise OutvoteError("what it has learned has the wrong size")


def warm_up(fleet: Fleet, model: GroupModel, time: int) -> None:
    """Whatever has already seen more than the model has keeps what it knows."""
    own, of_series = _loaded(model)
    if model.name == FLEET_MODEL:
        known = fleet.state["bar"]["learned"]
        if own["windows"][0] > known["windows"][0]:
            known[:], fleet.state["bar"]["window"] = own, NEVER
        return
    if is_family_model(model.name) and model.series_learned and len(of_series):
        fleet.heirlooms[model.name] = model.series_learned
        return
    (number,), rows = fleet.pool_of([model.name]), fleet.admit(model.series)
    if own["age"][0] > fleet.pools["learned"]["age"][number]:
        fleet.pools["learned"][number] = own[0]
    richer = of_series["points"] > fleet.signals["learned"]["points"][rows]
    fleet.signals["learned"][rows[richer]] = of_series[richer]
    unheard = rows[fleet.signals["presence"][rows] == Presence.ABSENT]  # they expire unless they send
    fleet.signals["presence"][unheard], fleet.signals["heard"][unheard] = Presence.RETIRED, time


def inherit(fleet: Fleet, evidence: Records, rows: Rows) -> None:
    """Let each series that begins with its family's model begin with the precedents of its family, too."""
    if not (evidence["usual_gap"] == NOT_AWAITED).any():
        return
    new = np.flatnonzero(fleet.signals["time"][rows] == NEVER)
    first = new[np.unique(rows[new], return_index=True)[1]]
    for row in rows[first[evidence["usual_gap"][first] == NOT_AWAITED]].tolist():
        if heirloom := fleet.heirlooms.get(family_model_name(fleet.names[row]) or ""):
            fleet.signals["learned"][row] = heirloom.load(series.LEARNED, "series")[0]
            fleet.signals["learned"]["began"][row] = NEVER


def _stored(learned: Records) -> StoredArray:
    copy = np.zeros(len(learned), learned.dtype)  # with zeros in the padding, which is stored too
    copy[:] = learned
    return StoredArray.of(copy)


def _loaded(model: GroupModel) -> tuple[Records, Records]:
    own = model.learned.load(bar.LEARNED if model.name == FLEET_MODEL else pools.LEARNED, "precedents")
    stored = model.series_learned
    return own, stored.load(series.LEARNED, "series") if stored else np.zeros(0, series.LEARNED)
