"""The operator's console and commands: clients of the HTTP API."""

import rankdeck  # noqa: F401  (it serves the names that have moved)
