"""Write the fixtures of the stored formats: `python -m tests.stored.make`.

A release must open what the one before it wrote. So run this for a new format version, and not to make a test pass.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from outvote.local import Redis
from tests.support import fleet
from tests.support.pipeline import Pipeline

FOLDER = Path(__file__).parent / "v1"


def main():
    """A trained series and an online one. The checkpoint holds their 30th points, of which the first is a spike."""
    with TemporaryDirectory() as scratch, Redis(Path(scratch)) as redis, pytest.MonkeyPatch.context() as monkeypatch:
        flow, points = Pipeline(redis.url, monkeypatch), fleet.live(2, 31, spike_share=0)
        points.values[58] = 500
        [model] = flow.train(points.names[:1])
        flow.stream(points[:60])
        shard = flow.shard()
        flow.detect(shard)
        checkpoint = shard.checkpoint()
        flow.stream(points[60:])
    files = {"model": model.to_bytes(), "news": flow.log[0], "block": flow.log[-1]}
    for name, data in (files | {"manifest": checkpoint.manifest, "engine": checkpoint.engine}).items():
        (FOLDER / f"{name}.bin").write_bytes(data)


if __name__ == "__main__":
    main()
