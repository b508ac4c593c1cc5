"""From files to clean rows."""
