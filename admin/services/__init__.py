"""What the routes draw on, made once per process."""
