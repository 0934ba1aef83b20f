"""The services that take a run from the queue to its result."""
