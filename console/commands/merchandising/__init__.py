"""Commands for products, shelves and the shop's settings."""
