"""What the roles run in: simulated time, threads and Kafka, and real stores behind a gate for faults."""
