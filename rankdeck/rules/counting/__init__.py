"""What events add up to: counts, people and orders."""
