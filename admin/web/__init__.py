"""What all routes share: the envelope, parsing, tokens, caching and measuring."""
