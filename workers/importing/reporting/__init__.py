"""What an import tells its user."""
