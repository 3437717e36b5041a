"""Jobs. Each can be cut off at any point, and finished by running it again."""
