"""The `Multiplexer` port, on tmux."""
