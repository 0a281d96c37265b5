"""`outvote serve`."""

import logging
from typing import Annotated

from typer import Option

from outvote.cli.options import ConfigOption, KafkaOption, NameOption, RedisOption


def serve(
    port: Annotated[
        int | None, Option(help="The port of /metrics, /healthz and /readyz; 0 takes a free one.", show_default="8000")
    ] = None,
    host: Annotated[str | None, Option(help="The address to serve them on.", show_default="127.0.0.1")] = None,
    config: ConfigOption = None,
    kafka: KafkaOption = None,
    redis: RedisOption = None,
    name: NameOption = None,
) -> None:
    """Run one worker: read points from Kafka, and publish incidents.

    It creates missing topics, and takes up new models as they are trained. To share the work, run more workers with
    the same settings.
    """
    from outvote.settings import load_settings

    settings = load_settings(config, port=port, host=host, kafka=kafka, redis=redis, name=name)
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    # Faust logs each step of its start, and a traceback for each failure that the worker then tells in one line.
    for library in "faust", "mode", "stream_app.kafka.faust_driver":
        logging.getLogger(library).setLevel(logging.CRITICAL)

    from stream_app.runtime.main import run_worker

    run_worker(settings)
