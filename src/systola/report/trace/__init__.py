"""A trace for the terminal, as JSON, as a VCD and as a page."""
