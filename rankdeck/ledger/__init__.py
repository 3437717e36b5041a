"""The truth, in MySQL. Functions take a `Ledger`; those that change it do so in one transaction."""
