"""From a table's rows or a file's JSON to fields and events."""
