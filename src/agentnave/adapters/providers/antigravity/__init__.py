"""The Antigravity CLI."""
