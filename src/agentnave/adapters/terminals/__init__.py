"""One description of each CLI's own terminal interface. None of them does I/O."""
