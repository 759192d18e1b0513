"""Reads and writes failures.jsonl and its archive."""
