"""The real roles on a real MySQL and Redis, with one seed deciding every step, operation and fault."""
