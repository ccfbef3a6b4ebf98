"""The catalogue as an MCP server. Only this folder imports the SDK, which is slow to load."""
