"""Tasks for a fixed arm at a table."""
