"""The connection, its transactions, and the tables' models."""
