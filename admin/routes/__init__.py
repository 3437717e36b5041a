"""A module per resource: what each route takes, does and answers."""
