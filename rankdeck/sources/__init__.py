"""Named sources: small TOML files of JMESPath expressions that describe how to read a platform's messages."""
