"""One adapter for each agent that yaoki can run."""
