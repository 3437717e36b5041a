"""Health checks, /status and /metrics."""
