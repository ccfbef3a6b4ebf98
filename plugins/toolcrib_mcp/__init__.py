"""The `mcp` plugin."""
