"""The operator's console and commands: clients of the HTTP API."""
