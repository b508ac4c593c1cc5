"""Turn the audit's tables into sentences, terminal text and the page."""
