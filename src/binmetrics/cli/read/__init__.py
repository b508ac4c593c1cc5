"""Read files of many formats into clean rows."""
