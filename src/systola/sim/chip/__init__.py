"""The clocked chip. Its engines wait on each other's signals, and call no formula of the model."""
