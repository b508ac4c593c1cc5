"""From clean rows to the library's tables, and to what they show."""
