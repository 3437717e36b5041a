"""The aggregator: from the ledger to the boards."""
