"""The Faust app's agents, and the stages behind them.

producers -> [inputs] -> ingest -> [internal topic, by shard] -> detect -> [events]
                           \\-> [rejects]                           \\-> [evidence] -> correlate -> [problems] -> notify
"""

from collections.abc import AsyncIterable

from stream_app.correlate import statistics as problem_statistics
from stream_app.correlate.stage import Correlate
from stream_app.detect import statistics
from stream_app.detect.stage import Detect
from stream_app.ingest.stage import Ingest
from stream_app.kafka.faust_driver import App, Fetch
from stream_app.monitoring import metrics
from stream_app.notify.stage import Notify
from stream_app.redis_calls import RedisCalls
from stream_app.stage import Stage
from stream_app.wire.rejects import publish_rejects


def add_agents(app: App, redis: RedisCalls) -> list[Stage]:
    """Return the stages, in the order of the flow."""
    detect, correlate = Detect(app.config, redis), Correlate(app.config, redis)
    ingest = Ingest(app.config, redis, detect)
    notify = Notify(app.config, redis) if app.config.notify else None

    @app.agent(app.fetches(*ingest.topics), name=ingest.name)
    async def ingest_agent(fetches: AsyncIterable[Fetch]) -> None:
        async for fetch in fetches:
            with metrics.STAGE_SECONDS.labels(ingest.name).time():
                waves, rejects = await ingest.route(fetch)
                for wave in waves:
                    await ingest.publisher.publish(wave)
                await publish_rejects(ingest.publisher, rejects)
            fetch.finish()

    @app.agent(app.fetches(*detect.topics), name=detect.name)
    async def detect_agent(fetches: AsyncIterable[Fetch]) -> None:
        async for fetch in fetches:
            with metrics.STAGE_SECONDS.labels(detect.name).time():
                records, output = await detect.score(fetch)
                await detect.publisher.publish(records)
                await publish_rejects(detect.publisher, output.rejects)
            statistics.count(output)
            await detect.checkpoint_if_due()
            fetch.finish()

    @app.agent(app.fetches(*correlate.topics), name=correlate.name)
    async def correlate_agent(fetches: AsyncIterable[Fetch]) -> None:
        async for fetch in fetches:
            with metrics.STAGE_SECONDS.labels(correlate.name).time():
                records, output = await correlate.correlate(fetch)
                await correlate.publisher.publish(records)
            problem_statistics.count(output)
            if notify:
                notify.follow(correlate.progress())
            await correlate.checkpoint_if_due()
            fetch.finish()

    if not notify:
        return [ingest, detect, correlate]

    @app.agent(app.whole_fetches(app.config.problems_topic), name=notify.name)
    async def notify_agent(fetches: AsyncIterable[Fetch]) -> None:
        async for fetch in fetches:
            with metrics.STAGE_SECONDS.labels(notify.name).time():
                notify.read(fetch)
            fetch.finish()

    return [ingest, detect, correlate, notify]
