"""Reading and writing the shop's products."""
