"""What events mean and what they score. No I/O; time is passed in."""
