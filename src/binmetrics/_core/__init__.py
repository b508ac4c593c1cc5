"""What everything shares: the rules for arguments and inputs, tables, and the metrics' catalog."""
