"""The chaos run: traffic, faults and a reader, and then a recount."""
