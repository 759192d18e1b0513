"""Child processes: starting them, reading their output, and ending all that they started."""
