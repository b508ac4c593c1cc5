"""Requirements on a model, and whether the data shows them to hold."""
