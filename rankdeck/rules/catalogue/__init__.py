"""Products, their variants and their renames."""
