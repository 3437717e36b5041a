"""`rankdeck import`. Every file is read twice: once to detect its format and notation, and once to load it."""
