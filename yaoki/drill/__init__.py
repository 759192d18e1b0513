"""Recovery drills: the real agents and the real flow against a scripted model."""
