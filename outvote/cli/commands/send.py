"""`outvote send`."""

import time
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from detectors.core.errors import OutvoteError
from outvote.cli.option_groups import with_groups
from outvote.cli.options import ConfigOption, KafkaOption
from outvote.output.printing import count, show_notes
from training.sources.tabular.options import TableOptions

if TYPE_CHECKING:
    from outvote.settings import Settings

TopicOption = Annotated[
    str | None, Option(help="The topic to send to.", show_default="the first input in Outvote's own format")
]


@with_groups
def send(
    files: Annotated[list[str], Argument(metavar="FILE...", help="Tables of points, as `outvote detect` reads them.")],
    topic: TopicOption = None,
    kafka: KafkaOption = None,
    config: ConfigOption = None,
    *,
    table_options: TableOptions,
) -> None:
    """Produce the points of some files to Kafka, keyed by series and in time order.

    The exit status is 0 only once Kafka has acknowledged every point.
    """
    from rich.console import Console
    from rich.progress import Progress

    from outvote.settings import load_settings
    from stream_app.kafka.point_producer import send_points
    from training.sources.files import read_tables

    show_notes()
    settings = load_settings(config, kafka=kafka)
    settings.check()
    topic = topic or own_input(settings)
    points = read_tables(files, table_options)
    settings.ensure_topic(topic, settings.shards)
    started, console = time.monotonic(), Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task("Sending", total=len(points))
        send_points(settings, topic, points, lambda sent: progress.update(task, completed=sent))
    sent = f"{count(len(points), 'point')} of {count(len(points.names), 'series')}"
    print(f"Sent {sent} to the topic {topic} in {time.monotonic() - started:.1f} s.")


def own_input(settings: "Settings") -> str:
    """The topic on which the workers expect Outvote's JSON."""
    for each in settings.inputs:
        if each.format == "outvote":
            return each.topic
    raise OutvoteError('none of the inputs has the format "outvote": add one to the settings, or give --topic')
