"""The rules that detect a stop, one kind of stop to a file."""
