"""Results as tables for people and files for programs."""
