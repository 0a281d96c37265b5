"""The one error type that reaches users as a line of text instead of a traceback."""


class OutvoteError(Exception):
    """Something the user can put right. The message names the cause and the remedy."""


class NotFound(OutvoteError):
    """What was asked for by its name or id is not there."""


class NewerFormat(OutvoteError):
    """Stored data that a later release wrote. Unlike corrupt data, it must not be replaced."""
