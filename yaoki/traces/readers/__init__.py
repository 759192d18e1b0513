"""Readers that turn each program's logs into events, for replay and for the adapters."""
