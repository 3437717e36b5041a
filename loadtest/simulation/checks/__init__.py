"""Comparing the ledger and the boards with the reference model."""
