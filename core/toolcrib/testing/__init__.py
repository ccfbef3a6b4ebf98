"""Helpers for the tests of a plugin."""
