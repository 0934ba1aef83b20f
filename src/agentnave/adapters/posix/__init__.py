"""Adapters for this machine: the launcher, its keepers and the clock."""
