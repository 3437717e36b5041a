"""Load runs, benchmarks and the chaos run. They use servers of their own, on loopback."""
