"""One module for each thing that a manager can ask for."""
