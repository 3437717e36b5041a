"""The Formulas view, with backtests."""
