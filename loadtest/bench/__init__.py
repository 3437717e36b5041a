"""Benchmarks of Rankdeck against conventional designs, on the same servers and in the same run."""
