"""One driver per coding CLI, over the shared channels. Nothing here does I/O."""
