"""The boards in Redis: a disposable copy with a single writer, which readers can check for completeness."""
