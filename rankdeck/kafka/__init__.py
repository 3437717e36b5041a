"""Kafka's clients, and logging in to it."""
