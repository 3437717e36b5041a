"""Errors that end a command with one line instead of a traceback."""


class RankdeckError(Exception):
    """Something that the user can put right. The message says what, and how."""
