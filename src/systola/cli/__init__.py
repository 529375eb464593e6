"""The `systola` command."""
