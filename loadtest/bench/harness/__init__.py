"""Tools for measuring throughput, latency and memory."""
