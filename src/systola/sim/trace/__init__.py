"""One product on one bare array, cycle by cycle: stimulus, recording and analysis."""
