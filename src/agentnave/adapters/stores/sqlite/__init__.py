"""The opt-in journal: one SQLite database that several servers share."""
