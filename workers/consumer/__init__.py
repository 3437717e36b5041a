"""The worker: from Kafka into the ledger."""
