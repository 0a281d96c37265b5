"""Wire formats: what producers put on Kafka, decoded into columns of points."""

from stream_app.formats.common.base import Limits, Reason, Reject
from stream_app.formats.decoder import Decoded, Decoder
from stream_app.formats.table import FORMATS

__all__ = ["FORMATS", "Decoded", "Decoder", "Limits", "Reason", "Reject"]
