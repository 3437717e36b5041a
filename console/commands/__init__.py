"""Everything that the console does, for scripts. It exits 1 on drift, a problem or a failed job; 2 if not done."""
