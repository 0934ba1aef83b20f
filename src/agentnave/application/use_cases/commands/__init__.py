"""The use cases that start, change or delete a run."""
