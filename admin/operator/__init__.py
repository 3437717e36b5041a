"""The admin routes, under /admin/v1."""
