"""The descriptor, the catalogue, and how a descriptor reaches its live tool."""
