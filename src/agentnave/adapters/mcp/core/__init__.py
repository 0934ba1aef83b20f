"""The nine tools that are always served, and the models that the opt-in tools share with them."""
