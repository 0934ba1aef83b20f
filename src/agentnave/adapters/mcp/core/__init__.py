"""The tools that are always served, with their arguments and replies."""
