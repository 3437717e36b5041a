"""A shelf's rules, and how they arrange a board's products."""
