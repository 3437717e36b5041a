"""Seen event ids and visits, in LSM runs with Bloom filters."""
