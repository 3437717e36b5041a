"""What a batch of events writes, computed before the commit."""
