"""What the worker, the aggregator, the API and the console share."""
