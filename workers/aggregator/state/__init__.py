"""The publisher's copy of the ledger in memory: running totals and the catalogue."""
