"""Entry points, hooks and settings."""
