"""The description of a chip: its keys, the presets and the technology tables."""

from systola.config.npu import NPUConfig
from systola.config.sources import preset_names, preset_notes
from systola.config.technology import Technology, load_technology

__all__ = ["NPUConfig", "Technology", "load_technology", "preset_names", "preset_notes"]
