"""Suspects, blocked users and erased users."""
