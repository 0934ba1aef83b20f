"""The Agent Client Protocol, as far as all agents share it."""
