"""The seven views, and their parts."""
