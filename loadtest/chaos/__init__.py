"""The chaos test: injects faults under traffic while reading boards, and then verifies them with a recount."""
