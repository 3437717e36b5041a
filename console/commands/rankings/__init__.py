"""Commands for boards, reports, formulas and backtests."""
