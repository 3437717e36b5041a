"""The HTTP API: public rankings and the admin routes."""

import rankdeck  # noqa: F401  (it serves the names that have moved)
