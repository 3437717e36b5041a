"""The boards in Redis: a disposable copy, with one writer, that readers can tell to be whole."""
