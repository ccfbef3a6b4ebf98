"""The `git` plugin."""
