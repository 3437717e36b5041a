"""Each format of file, as rows of cells or as pieces of JSON. Nothing here knows what a field is."""
