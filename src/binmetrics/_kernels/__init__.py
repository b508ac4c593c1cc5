"""The few ways to reduce rows. docs/developing.md says which runs when."""
