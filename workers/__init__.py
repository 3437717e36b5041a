"""The programs that write: the Kafka worker, the aggregator and file import."""

import rankdeck  # noqa: F401  (it serves the names that have moved)
