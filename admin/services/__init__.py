"""The services that the routes use, created once per process."""
