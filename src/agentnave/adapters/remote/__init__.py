"""Other machines: the keeper at the far end of a command that carries stdio."""
