"""Checks that can stop an event import before it writes anything."""
