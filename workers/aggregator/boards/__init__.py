"""Building boards in Redis, updating them and evicting them."""
