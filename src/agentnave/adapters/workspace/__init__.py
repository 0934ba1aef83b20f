"""Reading and changing the files in a run's directory."""
