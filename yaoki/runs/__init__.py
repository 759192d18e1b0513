"""One supervised run: its session, its record and its alerts."""
