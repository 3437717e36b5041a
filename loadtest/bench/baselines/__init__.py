"""The conventional designs that Rankdeck is compared with."""
