"""The `terminal` toolset: runs in windows that a person can watch and take over."""
