"""The views of the pipeline, its jobs and its messages."""
