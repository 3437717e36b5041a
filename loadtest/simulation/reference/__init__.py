"""The reference model of the ledger. It shares no code with the product."""
