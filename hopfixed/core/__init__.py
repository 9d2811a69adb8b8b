"""States, arithmetic, the interface of a model, and the weight image that a model becomes."""
