"""`outvote generate`."""

from contextlib import suppress
from typing import Annotated

from typer import Option

from detectors.core.durations import parse_duration
from outvote.cli.commands.send import TopicOption, own_input
from outvote.cli.options import ConfigOption, KafkaOption
from outvote.cli.signals import stop_on_signals
from outvote.output.printing import count, note


def generate(
    history: Annotated[
        str | None,
        Option(metavar="DURATION", help="Send what the topic lacks of this much of the past, as in 15d, and stop."),
    ] = None,
    topic: TopicOption = None,
    kafka: KafkaOption = None,
    config: ConfigOption = None,
) -> None:
    """Produce the demo's metrics in real time, with a fault now and then, to try a deployment out."""
    import asyncio

    from outvote.demo.producer import not_yet_sent, produce, recent_history
    from outvote.settings import load_settings
    from stream_app.kafka.point_producer import send_points

    settings = load_settings(config, kafka=kafka)
    past = None if history is None else recent_history(parse_duration(history))
    settings.check()
    topic = topic or own_input(settings)
    settings.ensure_topic(topic, settings.shards)
    if past is not None:
        past = not_yet_sent(past, settings, topic)
        send_points(settings, topic, past)
        print(f"Sent {count(len(past), 'point')} to the topic {topic}.")
        return
    stop_on_signals()
    with suppress(KeyboardInterrupt):
        asyncio.run(produce(settings, topic, note))
