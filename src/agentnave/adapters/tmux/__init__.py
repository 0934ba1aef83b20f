"""Windows in tmux."""
