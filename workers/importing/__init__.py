"""`rankdeck import`. Every file is read twice: once to settle how to read it, and once to load it."""
