"""The Boards view, and suspects."""
