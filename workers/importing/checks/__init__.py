"""Doubts that stop an event import before it writes anything."""
