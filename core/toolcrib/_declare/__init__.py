"""Reading what an author wrote: `@tool`, signatures, docstrings, tool objects."""
