"""What carries a run from its queue ticket to its result."""
