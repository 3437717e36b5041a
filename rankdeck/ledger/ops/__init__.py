"""Operational records: jobs, dead letters, imports, heartbeats, the audit trail and the shop's settings."""
