"""From whole files to batches of events, or to catalogue changes."""
