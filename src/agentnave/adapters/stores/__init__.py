"""Where runs are kept: in memory by default, or in the SQLite journal."""
