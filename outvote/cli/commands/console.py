"""`outvote console`."""

import logging
from contextlib import suppress
from typing import Annotated

from typer import Option

from outvote.cli.options import ConfigOption, KafkaOption, NameOption, RedisOption
from outvote.cli.signals import stop_on_signals


def console(
    port: Annotated[int, Option(min=0, max=65535, help="The port to serve on; 0 takes a free one.")] = 8001,
    host: Annotated[
        str, Option(help="The address. Any but loopback needs console_token or console_user_header.")
    ] = "127.0.0.1",
    config: ConfigOption = None,
    kafka: KafkaOption = None,
    redis: RedisOption = None,
    name: NameOption = None,
) -> None:
    """Serve the web console and its API: see what is wrong and why, and answer it.

    It shows the whole deployment, whatever its number of workers. Give it the same settings as they have.
    """
    from outvote.console.server import run_console
    from outvote.settings import load_settings

    settings = load_settings(config, kafka=kafka, redis=redis, name=name)
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    stop_on_signals()
    with suppress(KeyboardInterrupt):
        run_console(settings, host, port)
