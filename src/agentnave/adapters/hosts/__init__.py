"""What AgentNave knows of the coding CLIs as MCP hosts. Nothing here imports the MCP SDK."""
