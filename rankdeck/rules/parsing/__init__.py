"""Finding a message's fields, and validating their values."""
