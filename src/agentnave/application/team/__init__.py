"""The opt-in `team` toolset. Nothing here is imported unless it is enabled."""
