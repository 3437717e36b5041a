"""The publisher's work for shelves, which it arranges from the totals and the catalogue in its memory."""
