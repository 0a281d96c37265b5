"""The answers that an engine or a correlator goes by."""

from collections.abc import Iterable

import numpy as np

from detectors.answers.given import Answer, Feedback, Mute
from detectors.answers.lessons import Lessons
from detectors.answers.mutes import Mutes
from detectors.core.durations import SECOND
from detectors.core.points import Flags, Rows, Times


class InForce:
    def __init__(self, names: list[str]) -> None:
        """`names` is the owner's list, by row. The owner tells `rename` of every change to it."""
        self.mutes, self.lessons = Mutes(names), Lessons(names)
        self.dismissed: dict[str, int] = {}  # by the id of what was called false, the second after which that counts
        self._feedback: list[Feedback] = []

    def set(self, answers: Iterable[Answer]) -> None:
        """In place of all earlier ones."""
        answers = list(answers)
        self.mutes.set([each for each in answers if isinstance(each, Mute)])
        if (feedback := [each for each in answers if isinstance(each, Feedback)]) != self._feedback:
            self._feedback = feedback
            self.lessons.set(feedback)
            self.dismissed = {each.about: each.after // SECOND for each in feedback if each.word == "false"}

    def rename(self, rows: Rows) -> None:
        self.mutes.rename(rows)
        self.lessons.rename(rows)

    def excuse_silence(self, rows: Rows, last_times: Times, clock: int) -> Flags:
        """Whether each of these series is muted now, or its silence is like one that was called false."""
        return self.mutes.cover(rows, np.full(len(rows), clock)) | self.lessons.excuse_silence(rows, last_times, clock)
