"""The Faust app's two agents.

producers -> [inputs] -> ingest -> [internal topic, by shard] -> detect -> [events]
                           \\-> [rejects]                           \\-> checkpoints
"""

from collections.abc import AsyncIterable

from stream_app.detect import statistics
from stream_app.detect.stage import Detect
from stream_app.ingest.stage import Ingest
from stream_app.kafka.faust_driver import App, Fetch
from stream_app.monitoring import metrics


def add_agents(app: App, ingest: Ingest, detect: Detect) -> None:
    @app.agent(app.fetches(*(each.topic for each in app.config.inputs)), name="ingest")
    async def ingest_agent(fetches: AsyncIterable[Fetch]) -> None:
        async for fetch in fetches:
            with metrics.STAGE_SECONDS.labels("ingest").time():
                for wave in await ingest.executor.run(ingest.route, fetch.slices):
                    await app.publish(wave)
            fetch.finish()

    @app.agent(app.fetches(app.config.shards_topic), name="detect")
    async def detect_agent(fetches: AsyncIterable[Fetch]) -> None:
        async for fetch in fetches:
            with metrics.STAGE_SECONDS.labels("detect").time():
                records, output = await detect.executor.run(detect.judge, fetch.slices)
                await app.publish(records)
            statistics.count(output)
            await detect.checkpoint_if_due()
            fetch.finish()
