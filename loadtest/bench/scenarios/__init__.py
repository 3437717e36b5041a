"""The benchmarks that `make bench` runs by name."""
