"""The `shell` plugin."""
