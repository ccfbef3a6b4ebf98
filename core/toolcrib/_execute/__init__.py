"""The call path, resources, events and the registry."""
