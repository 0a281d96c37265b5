"""Real Kafka, Redis and workers on this machine's loopback address, with no Docker and no root."""

from outvote.local.console import WebConsole
from outvote.local.kafka import Kafka
from outvote.local.ports import LOOPBACK, free_port
from outvote.local.process import Process
from outvote.local.redis import Redis
from outvote.local.worker import Worker

__all__ = ["LOOPBACK", "Kafka", "Process", "Redis", "WebConsole", "Worker", "free_port"]
