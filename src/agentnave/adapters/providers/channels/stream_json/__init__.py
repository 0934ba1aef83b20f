"""What Claude Code and CodeBuddy share."""
