"""Walking, repairing and validating JSON Schema."""
