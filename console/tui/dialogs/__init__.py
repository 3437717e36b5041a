"""Modal dialogs that open over a view."""
