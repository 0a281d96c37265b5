"""The demo from start to end: servers, training, a worker, the stream, the verdict and the report."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from rich.console import Console
from rich.live import Live

from detectors.core.durations import DAY, SECOND
from detectors.core.errors import OutvoteError
from detectors.core.events import Event
from detectors.core.points import Points
from detectors.core.rules import Rules
from detectors.groups.model import GroupModel
from detectors.model import Model
from detectors.problems.events import ProblemEvent
from outvote.demo.board import Board
from outvote.demo.day import HISTORY, Day, last_wednesday, up_to_now
from outvote.demo.producer import produce
from outvote.demo.vitals import Vitals
from outvote.local import Kafka, Redis, WebConsole, Worker
from outvote.output.event_lines import HEADING, event_line
from outvote.output.printing import count
from stream_app.config import WorkerConfig
from stream_app.kafka.event_consumer import open_watcher
from stream_app.kafka.point_producer import open_sender
from training.evaluation.backtest import Backtest
from training.job.groups import GroupTraining
from training.job.options import TrainingOptions
from training.job.run import train
from training.report import write_report
from training.store.registry import GroupRegistry, Registry, connect

# Seconds between sends: smooth to the eye.
TICK = 0.1
# Seconds that the worker may take over the rest once all is sent. On first use it has kernels to compile.
DRAIN_TIMEOUT = 180


def run_demo(seconds: float, report: Path, console: Console, keep: bool = False) -> None:
    day = last_wednesday()
    board = Board(day.planted, day.start)
    with ExitStack() as servers:
        root = Path(servers.enter_context(TemporaryDirectory(prefix="outvote-demo-")))
        with _step(console, "Starting Apache Kafka and Redis"):
            redis = servers.enter_context(Redis(root / "redis"))
            kafka = servers.enter_context(Kafka(root / "kafka"))
        config = WorkerConfig(kafka=kafka.address, redis=redis.url)
        with _step(console, f"Training on {HISTORY // DAY} days of a web shop's {len(day.history.names)} series"):
            models = _train(day.history, config)
        with _step(console, "Starting a worker and the console"):
            worker = servers.enter_context(Worker(root / "worker", kafka=config.kafka, redis=config.redis))
            web = servers.enter_context(WebConsole(root / "console", kafka=config.kafka, redis=config.redis))
        address, lasting = f"http://{web.address}", "" if keep else " while this runs. --keep leaves it running"
        console.print(f"The console is at {address}{lasting}", style="bold", soft_wrap=True)
        console.print(f"Streaming the next day in {seconds:g} s, with {len(day.planted)} faults planted in it")
        with Live(board, console=console, auto_refresh=False) as live:
            asyncio.run(_stream(day, seconds, config, worker, board, live))
            board.finished = True
        console.line()
        with _step(console, "Writing the report"):
            write_report(Backtest.run(day.live, models, Rules()), report)
        _conclude(board, report, console)
        if keep:
            console.print(f"Going on in real time until Ctrl-C. The console stays at {address}", soft_wrap=True)
            with suppress(KeyboardInterrupt):
                asyncio.run(_go_on(day, config, console))


def _conclude(board: Board, report: Path, console: Console) -> None:
    missed = board.missed()
    caught = f"{len(board.planted) - len(missed)} of {len(board.planted)} planted faults came back"
    others = f"{count(len(board.unplanted()), 'incident')} opened where nothing was planted"
    console.print(f"{caught}, with {count(len(board.pages), 'page')}; {others}.", style="bold", soft_wrap=True)
    console.print(f"Report: {report.resolve()}", soft_wrap=True)
    if missed:
        raise OutvoteError(f"the demo missed: {'; '.join(planted.fault.story for planted in missed)}")


async def _go_on(day: Day, config: WorkerConfig, console: Console) -> None:
    topic = config.inputs[0].topic
    async with open_sender(config, topic) as sender:
        await sender.send(up_to_now(day))
    await produce(config, topic, console.print, day.shift)


@contextmanager
def _step(console: Console, doing: str) -> Iterator[None]:
    started = time.monotonic()
    with console.status(doing):
        yield
    console.print(f"{doing}: {time.monotonic() - started:.1f} s")


def _train(history: Points, config: WorkerConfig) -> list[Model | GroupModel]:
    models: list[Model | GroupModel] = []
    client, groups = connect(config.redis), GroupTraining(Rules(), config.paging())
    registry = Registry(client, config.name)
    for outcome in groups.watch(train(history, Rules(), TrainingOptions(), with_evidence=True)):
        if outcome.model is None:
            raise OutvoteError(f"cannot train {outcome.series}: {outcome.reason}")
        models.append(registry.publish(outcome.model))
    return [*models, *map(GroupRegistry(client, config.name).publish, groups.models())]


async def _stream(day: Day, seconds: float, config: WorkerConfig, worker: Worker, board: Board, live: Live) -> None:
    """Send the day at an even pace, and follow the events until the worker has scored all of it."""
    console, points = live.console, day.live
    async with (
        open_watcher(config, config.events_topic, Event, console.print) as watcher,
        open_watcher(config, config.problems_topic, ProblemEvent, console.print) as pager,
        open_sender(config, config.inputs[0].topic) as sender,
    ):
        if not console.is_terminal:
            console.print(HEADING, soft_wrap=True)
        started = time.monotonic()
        while board.vitals.weighed < len(points) or not (await watcher.caught_up() and await pager.caught_up()):
            elapsed = time.monotonic() - started
            if elapsed > seconds + DRAIN_TIMEOUT:
                raise OutvoteError(f"the worker scored only {board.vitals.points:,} of {len(points):,} points")
            board.now = min(day.start + int(DAY * elapsed / seconds), day.start + DAY - SECOND)
            await sender.send(points[sender.acknowledged : points.times.searchsorted(board.now, "right")])
            for event in await watcher.poll(TICK):
                board.record(event)
                if not console.is_terminal:  # where the table cannot be redrawn
                    console.print(event_line(event), soft_wrap=True)
            for problem in await pager.poll(0):
                board.record(problem)
            board.vitals = Vitals.of(await asyncio.to_thread(worker.samples), time.monotonic() - started)
            live.refresh()
