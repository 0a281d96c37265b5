"""Telling the series that fell silent from those that are muted, or were replaced as in a rollout."""

import numpy as np

from detectors.core.points import NEVER, Flags, Rows, rows_where
from detectors.core.records import StoredArray, joined
from detectors.groups.fleet import Fleet
from detectors.groups.strength.presence import Presence
from detectors.groups.strength.weighing import calm, withdraw
from detectors.turnover import KEPT_WINDOWS, WINDOW, WINDOW_STEPS, Turnover, notices_of


def settle_silences(fleet: Fleet) -> None:
    """After a sweep. A silent series is looked at again whenever another has begun."""
    presence, learned = fleet.signals["presence"], fleet.signals["learned"]
    clock, steps = int(fleet.state["clock"][0]), learned["step"]
    age = clock - learned["began"]
    begun = (learned["began"] > fleet.state["first_time"][0] + 2 * steps) & (steps > 0) & ~fleet.places["is_relation"]
    begun &= age < KEPT_WINDOWS * np.maximum(WINDOW, WINDOW_STEPS * steps)
    news = (begun & (age <= 2 * steps)).any()
    waited = rows_where(np.isin(presence, (Presence.STOPPED, Presence.SILENT, Presence.EXCUSED)))
    before, signals = presence[waited], fleet.signals
    excused = fleet.answers.excuse_silence(waited, signals["time"][waited], clock)
    presence[waited], signals["muted"][waited] = np.where(excused, Presence.EXCUSED, Presence.SILENT), excused
    due_again = waited[(before == Presence.EXCUSED) & ~excused]
    signals["overdue_at"][due_again] = signals["heard"][due_again] = clock
    stopped = waited[(before == Presence.STOPPED) | news]
    if len(stopped) and begun.any():
        presence[stopped[_replaced(fleet, stopped, rows_where(begun), clock)]] = Presence.RETIRED
    if len(changed := np.union1d(stopped, waited[presence[waited] != before])):
        calm(waited[excused], signals)
        withdraw(changed, fleet.places, signals, fleet.pools, fleet.state)


def retire(fleet: Fleet, rows: Rows) -> None:
    """Wait for these series no more, until they send again."""
    rows = rows[fleet.signals["presence"][rows] != Presence.ABSENT]
    fleet.signals["presence"][rows] = Presence.RETIRED
    withdraw(rows, fleet.places, fleet.signals, fleet.pools, fleet.state)


def quiet(fleet: Fleet, rows: Rows) -> None:
    """Take back what these series have added to their pools, as it was called false."""
    settle_silences(fleet)
    calm(rows, fleet.signals)
    withdraw(rows, fleet.places, fleet.signals, fleet.pools, fleet.state)


def _replaced(fleet: Fleet, stopped: Rows, begun: Rows, clock: int) -> Flags:
    """Each beginning accounts for one stop, be that of a series which is waited for or of any other."""
    signals, steps = fleet.signals, fleet.signals["learned"]["step"]
    began, windows = signals["learned"]["began"][begun], np.maximum(WINDOW, WINDOW_STEPS * steps)
    quiet = (signals["presence"] > Presence.SENDING) & (signals["time"] != NEVER) & ~fleet.places["is_relation"]
    gone = rows_where(quiet & (signals["time"] + windows >= began.min()))

    def names(rows: Rows) -> list[str]:
        return [fleet.names[row] for row in rows.tolist()]

    notices = [
        notices_of(names(begun), True, began, steps[begun], clock),
        notices_of(names(gone), False, signals["time"][gone], steps[gone], clock),
    ]
    turnover = Turnover(None, len(begun) + len(gone))
    turnover.hear(StoredArray.of(joined(notices)))
    turnover.tidy(clock)
    return turnover.replaced_at(names(stopped)) != NEVER
