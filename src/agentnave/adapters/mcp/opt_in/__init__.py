"""The tools that a setting turns on."""
