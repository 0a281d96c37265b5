"""`outvote receive`."""

import logging
from typing import Annotated

from typer import Option

from outvote.cli.commands.send import TopicOption, own_input
from outvote.cli.options import ConfigOption, KafkaOption


def receive(
    port: Annotated[
        int | None, Option(help="The port of /api/v1/write and /metrics; 0 takes a free one.", show_default="9201")
    ] = None,
    host: Annotated[
        str | None,
        Option(
            help="The address to listen on. Any but loopback needs OUTVOTE_RECEIVE_TOKEN.", show_default="127.0.0.1"
        ),
    ] = None,
    without_token: Annotated[
        bool, Option("--without-token", help="Let anyone who can reach that address write.")
    ] = False,
    drop_label: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="An external label to leave out, such as a replica's. Repeat it for each.",
            show_default="prometheus, prometheus_replica, __replica__",
        ),
    ] = None,
    topic: TopicOption = None,
    kafka: KafkaOption = None,
    config: ConfigOption = None,
) -> None:
    """Take Prometheus' remote write, 1.0 or 2.0, and produce its samples to Kafka for the workers.

    A request is answered with success only once Kafka has acknowledged it.
    """
    from outvote.settings import load_settings

    settings = load_settings(
        config,
        receive_port=port,
        receive_host=host,
        receive_without_token=without_token or None,
        receive_drop_labels=drop_label or None,
        kafka=kafka,
    )
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")

    from stream_app.receive.main import run_receiver

    run_receiver(settings, topic or own_input(settings))
