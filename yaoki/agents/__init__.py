"""The agents that yaoki can run, and the processes they run in."""
