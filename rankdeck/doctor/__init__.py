"""Read-only checks of the settings and the servers. Each problem is reported with its fix."""
