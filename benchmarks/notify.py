"""The CPU time of dividing a problem by team, of reading a backlog of problem events, and of saving a full queue."""

import time
from collections.abc import Callable

import msgspec
import numpy as np

from detectors.core.names import series_name
from detectors.core.records import new_records
from detectors.core.rules import Rules
from detectors.core.verdicts import Kind
from detectors.groups.fleet import Fleet
from detectors.groups.strength.presence import Presence
from detectors.problems.events import ProblemEvent, TopSeries
from detectors.problems.findings import FINDING
from detectors.problems.routing import MAX_ROUTES, Routing
from stream_app.config import WorkerConfig
from stream_app.notify.outbox import MOST_ENDED
from stream_app.notify.state import State
from stream_app.receivers import Receiver

CONFIG = WorkerConfig(notify=[Receiver.model_validate({"webhook": "http://127.0.0.1/"})])


def report(what: str, work: Callable[[], object]) -> None:
    began = time.process_time()
    work()
    print(f"{1000 * (time.process_time() - began):9.1f} ms  {what}")


def name_of(number: int, teams: int) -> str:
    return series_name("latency", {"pod": f"pod{number}", "service": "checkout", "team": f"team{number % teams}"})


def event_of(problem: int, resolved: bool = False) -> ProblemEvent:
    top, moment = [TopSeries(name_of(pod, 1), "spike", 610.0, 101.0, 9.2) for pod in range(10)], "2026-01-01T00:00:00Z"
    return ProblemEvent(
        f"{problem} {resolved}", str(problem), "resolved" if resolved else "opened", "page", moment, moment,
        "latency is high", {"service": "checkout"}, 7.1, 220, 220, top,
    )  # fmt: skip


def divide(series: int, teams: int) -> None:
    """A tenth of the fleet is in the problem."""
    fleet = Fleet(Rules())
    rows = fleet.admit([name_of(number, teams) for number in range(series)])[: series // 10]
    fleet.signals["presence"], fleet.signals["learned"]["points"] = Presence.SENDING, 1
    findings, routing = new_records(FINDING, len(rows)), Routing(fleet, ("team",))
    findings["key"], findings["kind"], findings["weight"] = fleet.places["key"][rows], Kind.SPIKE, np.arange(len(rows))
    told = msgspec.structs.replace(event_of(0), parts=routing.parts(findings, None))
    size = f"{len(rows):,} of {series:,} series, {teams} teams"
    report(f"an event's parts: {size}", lambda: routing.parts(findings, told))
    report(f"a look for new teams: {size}", lambda: routing.has_new_part(findings, told))


def read_backlog(problems: int) -> None:
    values = [msgspec.json.encode(event_of(each, resolved)) for each in range(problems) for resolved in (False, True)]
    ledger, decode = State(CONFIG, None).ledger, msgspec.json.Decoder(ProblemEvent).decode
    report(f"a backlog of {len(values):,} events", lambda: [ledger.read(decode(value), 0, 0) for value in values])


def save_queue(pages: int) -> None:
    state = State(CONFIG, None)
    for problem in range(pages):
        state.ledger.read(event_of(problem), 0, 0)
        state.ledger.announce(lambda *_: True, 0)
        state.ledger.read(event_of(problem, True), 0, 0)
    report(f"a checkpoint of {pages:,} waiting pages, {len(state.checkpoint().engine):,} bytes", state.checkpoint)


if __name__ == "__main__":
    for series, teams in (25_000, 10), (250_000, 10), (250_000, MAX_ROUTES):
        divide(series, teams)
    for problems in 5_000, 50_000:
        read_backlog(problems)
    for pages in MOST_ENDED // 10, MOST_ENDED:
        save_queue(pages)
