"""The receiver's Prometheus metrics. No label comes from input."""

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector

from stream_app.monitoring.metrics import SECONDS
from stream_app.receive.errors import Refusal

REGISTRY = CollectorRegistry()
ProcessCollector(registry=REGISTRY)

REQUESTS = Counter("outvote_receive_requests", "Write requests, by their answer.", ["code"], registry=REGISTRY)
SAMPLES = Counter(
    "outvote_receive_samples",
    "Samples of the requests that Kafka has: `written`, `stale`, `replica`, `filtered` or `invalid`.",
    ["outcome"],
    registry=REGISTRY,
)
EXEMPLARS = Counter("outvote_receive_exemplars", "Exemplars, which are not kept.", registry=REGISTRY)
DURATION = Histogram("outvote_receive_seconds", "From a request to its answer.", buckets=SECONDS, registry=REGISTRY)

# They start at zero, so that Prometheus sees their first increase.
for _code in 204, *(refusal.status.value for refusal in Refusal.__subclasses__()):
    REQUESTS.labels(_code)
for _outcome in "written", "stale", "replica", "filtered", "invalid":
    SAMPLES.labels(_outcome)
