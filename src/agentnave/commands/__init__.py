"""What `agentnave-mcp` can do, one module each. `main.py` picks one by its flags."""
