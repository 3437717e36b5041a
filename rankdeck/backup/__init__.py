"""Backing up, restoring and resetting the whole ledger."""
