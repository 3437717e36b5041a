"""Creating the schema, and migrating it from every released version."""
