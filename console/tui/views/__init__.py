"""The nine views and their components."""
