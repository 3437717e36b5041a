"""Formulas and shelves, with their versions."""
