"""From a finished trace to failure records."""
