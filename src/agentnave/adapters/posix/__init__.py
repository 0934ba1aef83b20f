"""This machine: processes under keepers, and the clock."""
