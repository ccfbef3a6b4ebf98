"""The catalogue as an MCP server. Only this folder imports the SDK, which is slow to load."""

from toolcrib._base.extras import require_extra

require_extra("mcp_types", "mcp")  # version 1 of the SDK, which others bring along, lacks it
