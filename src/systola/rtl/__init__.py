"""The chip as SystemVerilog: emitting, simulating and synthesising it."""
