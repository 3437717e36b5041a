"""Which columns hold which fields, and which rows hold data."""
