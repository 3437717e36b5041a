"""What every process needs: clocks, logs, threads, caches and problem reports."""
