"""Ranking text."""
