"""The source of truth, in MySQL. Functions take a `Ledger`, and those that change it do so in one transaction."""
