"""Reports and backtests, on arrays of counts."""
