"""How MCP messages arrive and leave."""
