"""CodeBuddy Code."""
