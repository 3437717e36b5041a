"""What the commands share: options, the API client, output and waiting for jobs."""
