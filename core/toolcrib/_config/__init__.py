"""Finding, reading and checking `tools.toml`."""
