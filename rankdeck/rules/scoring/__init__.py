"""From counts to scores: formulas, periods and boards."""
