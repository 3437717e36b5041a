"""What is done to a ledger as a whole: backing it up, loading a backup, and starting again."""
