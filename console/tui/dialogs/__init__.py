"""What opens on top of a view."""
