"""The `web` plugin."""
