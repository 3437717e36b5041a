"""Real MySQL, Redis and Kafka servers for one home, on loopback."""

from rankdeck.stack.control import NAMES, Stack

__all__ = ["NAMES", "Stack"]
