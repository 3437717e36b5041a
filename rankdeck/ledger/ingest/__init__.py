"""What a batch of events writes, worked out before the commit."""
