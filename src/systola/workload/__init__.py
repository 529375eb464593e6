"""Networks as lists of layers, and the readers that make them."""
