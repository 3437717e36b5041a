"""Remembered ids and visits, as runs that never change: one for each batch, merged into ever larger ones.

A run's keys are spread over its pages by a hash, and a filter over them tells which keys it can't hold. The filter only
spares a look-up. A key is a duplicate only when it has been found in a page.
"""
