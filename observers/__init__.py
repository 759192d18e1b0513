"""Turn a finished trace into failure records, each with the fix that the trace proves."""
