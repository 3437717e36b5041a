"""The two import commands and their flags."""
