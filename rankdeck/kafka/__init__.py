"""Kafka clients and authentication."""
