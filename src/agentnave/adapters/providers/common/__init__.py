"""Small tools that every driver may use."""
