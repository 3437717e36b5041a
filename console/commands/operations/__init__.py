"""Commands for status, jobs, dead letters, users and the ledger's records."""
