"""Writing batches to the ledger, or only counting them in a dry run."""
