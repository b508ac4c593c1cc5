"""Ask the library for the tables that a report needs, and pick the rows that stand out."""
