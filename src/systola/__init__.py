"""A workbench for NPU design."""
