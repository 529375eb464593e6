"""Cycles, energy and area in closed form."""
