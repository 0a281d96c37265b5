"""A local `outvote console`."""

from outvote.local.worker import Worker


class WebConsole(Worker):
    command, probe = "console", "/healthz"
