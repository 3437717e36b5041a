"""The worker, from Kafka into the ledger: `worker` loops, `membership` polls, and `batch` parses and commits."""
