"""Opening one of many stored items, so that a corrupt one does not keep the others from being read."""

import logging

from detectors.core.envelope import Content, Envelope
from detectors.core.errors import NewerFormat, OutvoteError

log = logging.getLogger(__name__)


def opened(envelope: Envelope[Content], stored: bytes | None, what: str) -> Content | None:
    """None if it is gone, or corrupt, which is logged. Raises `NewerFormat`, as such an item is sound."""
    try:
        return envelope.decode(stored) if stored else None
    except NewerFormat:
        raise
    except OutvoteError as error:
        log.warning("Passing over %s: %s", what, error)
        return None
