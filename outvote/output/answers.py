"""Mutes and feedback, for a person."""

from collections.abc import Sequence
from datetime import datetime
from zoneinfo import ZoneInfo

from detectors.answers.given import Feedback, Mute
from outvote.output.printing import count, note, print_table
from stream_app.clock import now

_EFFECTS = {
    "false": "The like of it is quiet from now on, and anything clearly worse is not",
    "real": "The like of it stays loud",
    "missed": "The like of it pages from now on",
}


def describe_mute(mute: Mute) -> str:
    return f"{mute.match}, {mute_schedule(mute)}. Its id is {mute.id}."


def print_mutes(mutes: Sequence[Mute]) -> None:
    if not mutes:
        note("There are no mutes.")
        return
    rows = ((each.id, mute_state(each), each.match, mute_schedule(each), each.reason) for each in mutes)
    print_table(("id", "state", "series", "when", "reason"), rows)


def describe_effect(feedback: Feedback) -> str:
    if not (series := {mark.series for mark in feedback.marks if mark.shape != "plain"}):
        return "The workers saw nothing unusual then, or Kafka no longer has it, so it counts in training only."
    return f"{_EFFECTS[feedback.word]}, on {count(len(series), 'series')}."


def print_feedback(feedback: Sequence[Feedback]) -> None:
    if not feedback:
        note("There is no feedback.")
        return
    rows = (
        (each.id, each.word, _time(each.start, "UTC"), each.about or "-", each.title, each.note) for each in feedback
    )
    print_table(("id", "word", "started", "about", "what", "note"), rows)


def mute_state(mute: Mute) -> str:
    start, end = mute.span
    return "ended" if end <= now() else "recurring" if mute.every else "coming" if now() < start else "active"


def mute_schedule(mute: Mute) -> str:
    recurrence = f" every {mute.every}" + (f" on {','.join(mute.on)}" if mute.on else "") if mute.every else ""
    until = f" until {_time(mute.end, mute.timezone)}" if mute.end else ""
    return f"for {mute.length}{recurrence} from {_time(mute.start, mute.timezone)}{until}"


def _time(time: datetime, zone: str) -> str:
    return time.astimezone(ZoneInfo(zone)).strftime("%Y-%m-%d %H:%M %Z")
