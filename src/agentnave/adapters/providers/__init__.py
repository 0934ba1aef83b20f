"""One folder for each coding CLI, and the code that they share. Nothing here does I/O."""
