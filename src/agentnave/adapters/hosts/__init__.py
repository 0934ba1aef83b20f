"""The coding CLIs as MCP hosts. Nothing here imports the MCP SDK."""
