"""The console's features as commands for scripts.

They exit 1 on drift, a problem or a failed job, and 2 if the command could not be carried out.
"""
