"""Mutes and feedback as records of the internal topics, so that a replay takes them up at the same points."""

from collections.abc import Iterator

import msgspec

from detectors.answers.given import Answer


class AnswerUpdate(msgspec.Struct, frozen=True, tag="answers"):
    cursor: int  # when Redis was read, so that a stale update from a slow worker is ignored
    ids: list[str]  # of all that there are for this log
    changed: list[Answer]

    def in_parts(self, most_bytes: int) -> Iterator["AnswerUpdate"]:
        if len(self.changed) > 1 and len(msgspec.msgpack.encode(self)) > most_bytes:
            for half in self.changed[: len(self.changed) // 2], self.changed[len(self.changed) // 2 :]:
                yield from AnswerUpdate(self.cursor, self.ids, half).in_parts(most_bytes)
        else:
            yield self


class KnownAnswers(msgspec.Struct, forbid_unknown_fields=True):
    """What the updates in one log add up to. It is part of a checkpoint."""

    cursor: int = 0
    answers: dict[str, Answer] = {}

    def apply(self, update: AnswerUpdate) -> bool:
        """Say whether anything changed."""
        if update.cursor < self.cursor:
            return False
        before, known = self.answers, self.answers | {each.id: each for each in update.changed}
        self.cursor, self.answers = update.cursor, {id: known[id] for id in update.ids if id in known}
        return self.answers != before
