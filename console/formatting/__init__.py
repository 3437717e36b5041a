"""Turns the API's values into text and command lines, for both the console and the commands."""
