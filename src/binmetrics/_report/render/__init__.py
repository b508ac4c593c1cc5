"""From the audit's tables to text, findings and the page."""
