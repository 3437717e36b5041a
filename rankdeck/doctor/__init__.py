"""Checks of the settings and the servers. They only read, and each fault comes with its remedy."""
