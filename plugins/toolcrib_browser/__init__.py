"""The `browser` plugin."""
