"""The MCP front end. Its handlers translate, and do nothing more."""
