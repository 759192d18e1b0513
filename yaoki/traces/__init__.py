"""The event model, and the files that hold events."""
