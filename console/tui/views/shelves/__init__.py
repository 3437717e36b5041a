"""The Shelves view."""
