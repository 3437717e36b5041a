"""The programs that write: the Kafka worker, the aggregator and file import."""
