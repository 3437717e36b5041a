"""Names that a release offered and that have since moved or changed. Nothing in Rankdeck itself uses them."""
