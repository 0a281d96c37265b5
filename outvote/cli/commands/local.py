"""`outvote local`."""

import time
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from typer import Option

from outvote.cli.signals import stop_on_signals

# Seconds between looks at whether both servers still run.
CHECK_SECONDS = 0.5


def local(
    kafka_port: Annotated[int, Option(min=0, max=65535, help="Kafka's port; 0 takes a free one.")] = 9092,
    redis_port: Annotated[int, Option(min=0, max=65535, help="Redis's port; 0 takes a free one.")] = 6379,
    directory: Annotated[
        Path | None,
        Option("--dir", file_okay=False, help="Keep topics and models here.", show_default="kept until stopped"),
    ] = None,
) -> None:
    """Run Apache Kafka and Redis on this machine until stopped.

    They listen on 127.0.0.1 only. What is missing is fetched into your cache directory on first use.
    """
    from outvote.local import Kafka, Redis

    stop_on_signals()
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        root = directory or Path(stack.enter_context(TemporaryDirectory(prefix="outvote-local-")))
        redis = stack.enter_context(Redis(root / "redis", redis_port))
        kafka = stack.enter_context(Kafka(root / "kafka", kafka_port))
        print(f"ready OUTVOTE_KAFKA={kafka.address} OUTVOTE_REDIS={redis.url}", flush=True)
        while True:
            time.sleep(CHECK_SECONDS)
            kafka.check()
            redis.check()
