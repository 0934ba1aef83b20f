"""The protocols that several CLIs speak."""
