"""Which of the library's tables a report asks for, and which of their rows stand out."""
