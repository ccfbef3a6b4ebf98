"""A peer's own MCP server, on stdio."""

import sys

import work
from libraries import PEERS

server = PEERS[sys.argv[1]](work.FUNCTIONS).server
server.run(
    "stdio", **({"show_banner": False, "log_level": "ERROR"} if sys.argv[1] == "fastmcp" else {})
)
