"""The HTTP API: public rankings and the admin routes."""
