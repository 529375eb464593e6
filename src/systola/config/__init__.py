"""The description of a chip: its keys, presets and technology tables."""
